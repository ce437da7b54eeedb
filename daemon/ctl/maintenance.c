/* SPDX-License-Identifier: Apache-2.0 */
#include "base/buffer.h"
#include "base/error.h"
#include "base/json.h"
#include "base/log.h"
#include "ctl/command.h"
#include "ctl/render.h"

static int validate_level(const struct ctl_arguments *arguments, struct error *error)
{
	if (arguments->operand && log_level_parse(arguments->operand) < 0)
		return error_set(error, -EINVAL, "the level is " LOG_LEVEL_NAMES ", not '%s'",
				 arguments->operand);
	return 0;
}

static void print_level(const struct ctl_arguments *arguments, const struct json *result,
			struct buffer *output)
{
	(void)arguments;
	ctl_render_line(output, "", json_get_text(result, "level"), "");
}

const struct ctl_command ctl_log_level = {
	.name = "log-level",
	.synopsis = "[error | warning | info | debug]",
	.summary = "Show the daemon's log level, or set it until a restart",
	.operand = "level",
	.validate = validate_level,
	.print = print_level,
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
