/* SPDX-License-Identifier: Apache-2.0 */
#include "base/buffer.h"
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
	.summary = "Try now to restore one quarantined or drifted device, or all",
	.operand = "device",
	.print = print_repair,
};
