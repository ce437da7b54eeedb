/* SPDX-License-Identifier: Apache-2.0 */
#include "base/buffer.h"
#include "base/error.h"
#include "base/json.h"
#include "ctl/command.h"
#include "ctl/render.h"

static int validate_attach(const struct ctl_arguments *arguments, struct error *error)
{
	if (!arguments->netns)
		return error_set(error, -EINVAL, "attach needs --netns PATH");
	if (!arguments->name)
		return error_set(error, -EINVAL, "attach needs --name NAME");
	return 0;
}

static void print_attach(const struct ctl_arguments *arguments, const struct json *result,
			 struct buffer *output)
{
	CLEANUP(json_free) struct json *rows = json_new_array();
	const struct json *workload = json_get(result, "workload");
	const char *reason = json_get_text(workload, "reason");

	if (!workload && json_is_true(json_get(result, "matched"))) {
		ctl_render_line(
			output, "A policy matches ", arguments->name,
			", but its request asks for no interfaces, so nothing was attached.");
		return;
	}
	if (!workload) {
		ctl_render_line(output, "No policy matches ", arguments->name,
				", so nothing was attached; 'vfplugctl explain' says why.");
		return;
	}
	ctl_render_value(output, json_get(workload, "name"));
	buffer_add_text(output, " is ");
	ctl_render_value(output, json_get(workload, "state"));
	ctl_render_line(output, reason ? ": " : ".", reason, "");
	ctl_interfaces_add(rows, workload, NULL);
	ctl_interfaces_print(output, rows);
}

const struct ctl_command ctl_attach = {
	.name = "attach",
	.synopsis = "--netns PATH --name NAME [--namespace NS] [--label KEY=VALUE]...",
	.summary = "Give a network namespace its interfaces, and wait for them",
	.options = CTL_OPTION_NETNS | CTL_OPTION_NAME | CTL_OPTION_NAMESPACE | CTL_OPTION_LABEL |
		   CTL_OPTION_ANNOTATION,
	.validate = validate_attach,
	.print = print_attach,
};

static int validate_detach(const struct ctl_arguments *arguments, struct error *error)
{
	if (arguments->all == (arguments->operand != NULL))
		return error_set(error, -EINVAL, "detach needs either [NS/]NAME or --all");
	return 0;
}

static void print_detach(const struct ctl_arguments *arguments, const struct json *result,
			 struct buffer *output)
{
	const struct json *workloads = json_get(result, "workloads");

	(void)arguments;
	ctl_render_lines(output, "Detached ", workloads, ".");
	if (json_length(workloads) == 0)
		buffer_add_text(output, "Nothing was attached.\n");
}

const struct ctl_command ctl_detach = {
	.name = "detach",
	.synopsis = "[NS/]NAME | --all",
	.summary = "Take a workload's devices back, and wait for them",
	.options = CTL_OPTION_ALL,
	.operand = "name",
	.validate = validate_detach,
	.print = print_detach,
};
