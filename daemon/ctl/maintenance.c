/* SPDX-License-Identifier: Apache-2.0 */
#include "base/buffer.h"
#include "base/error.h"
#include "base/json.h"
#include "ctl/command.h"
#include "ctl/render.h"

static void print_reload(const struct ctl_arguments *arguments, const struct json *result,
			 struct buffer *output)
{
	(void)arguments;
	ctl_render_lines(output, "warning: ", json_get(result, "warnings"), "");
	buffer_add_text(output, "Reloaded the configuration.\n");
}

const struct ctl_command ctl_reload = {
	.name = "reload",
	.synopsis = "",
	.summary = "Load the configuration again; a bad file changes nothing",
	.print = print_reload,
};

static void print_repair(const struct ctl_arguments *arguments, const struct json *result,
			 struct buffer *output)
{
	const struct json *devices = json_get(result, "devices");

	(void)arguments;
	ctl_render_lines(output, "Repaired ", devices, ".");
	if (json_length(devices) == 0)
		buffer_add_text(output, "Nothing needed repair.\n");
}

const struct ctl_command ctl_repair = {
	.name = "repair",
	.synopsis = "[DEVICE]",
	.summary = "Try now to restore one quarantined device, or all",
	.operand = "device",
	.print = print_repair,
};

static int validate_target(const struct ctl_arguments *arguments, struct error *error)
{
	if (!arguments->operand)
		return error_set(error, -EINVAL, "%s needs a pool or a device",
				 arguments->command->name);
	return 0;
}

static void print_target(const struct ctl_arguments *arguments, const struct json *result,
			 struct buffer *output)
{
	buffer_add_text(output, arguments->command == &ctl_cordon ? "Cordoned " : "Uncordoned ");
	ctl_render_value(output, json_get(result, "kind"));
	ctl_render_line(output, " ", arguments->operand, ".");
}

const struct ctl_command ctl_cordon = {
	.name = "cordon",
	.synopsis = "POOL | DEVICE",
	.summary = "Keep a pool or device from new workloads",
	.operand = "target",
	.validate = validate_target,
	.print = print_target,
};

const struct ctl_command ctl_uncordon = {
	.name = "uncordon",
	.synopsis = "POOL | DEVICE",
	.summary = "Offer a cordoned pool or device again",
	.operand = "target",
	.validate = validate_target,
	.print = print_target,
};
