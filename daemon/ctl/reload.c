/* SPDX-License-Identifier: Apache-2.0 */
#include "base/buffer.h"
#include "base/json.h"
#include "base/text.h"
#include "ctl/command.h"
#include "ctl/render.h"

static const struct ctl_column device_columns[] = {
	{ "DEVICE", "device" },
	{ "LEAVES", "from" },
	{ "JOINS", "to" },
	{ "ONCE RELEASED BY", "workload" },
};

static int run_reload(const struct ctl_arguments *arguments, struct ctl_result *result,
		      struct error *error)
{
	if (arguments->dry_run)
		return ctl_command_ask(arguments->runtime_dir, "preview-reload", result, error);
	return ctl_command_send(arguments, result, error);
}

static void print_side(struct buffer *output, const struct json *change, const char *key)
{
	CLEANUP(buffer_clear) struct buffer text = { 0 };

	for (struct json_member member = { 0 }; json_next(change, &member);) {
		if (!member.key || !text_equal(member.key, key))
			continue;
		if (member.value && json_format(member.value, false, &text) < 0)
			output->failed = true;
		text_add_printable(output, member.value ? buffer_text(&text) : "null");
		return;
	}
	buffer_add_text(output, "(none)");
}

static void print_preview(const struct json *result, struct buffer *output)
{
	const struct json *changes = json_get(result, "changes");
	const struct json *devices = json_get(result, "devices");

	if (json_length(changes) == 0)
		buffer_add_text(output, "The files hold the configuration that is loaded.\n");
	for (size_t i = 0; i < json_length(changes); i++) {
		ctl_render_value(output, json_get(json_at(changes, i), "path"));
		buffer_add_text(output, ": ");
		print_side(output, json_at(changes, i), "from");
		buffer_add_text(output, " -> ");
		print_side(output, json_at(changes, i), "to");
		buffer_add_text(output, "\n");
	}
	if (json_length(devices) > 0)
		buffer_add_text(output, "\n");
	ctl_render_table(output, devices, device_columns, ARRAY_SIZE(device_columns));
	ctl_outdated_print(output, result, "would stay");
	buffer_add_text(output, "\nThis was a dry run; nothing has changed.\n");
}

static void print_reload(const struct ctl_arguments *arguments, const struct json *result,
			 struct buffer *output)
{
	ctl_render_lines(output, "warning: ", json_get(result, "warnings"), "");
	if (arguments->dry_run) {
		print_preview(result, output);
		return;
	}
	buffer_add_text(output, "Reloaded the configuration.\n");
	ctl_outdated_print(output, result, "stay");
}

const struct ctl_command ctl_reload = {
	.name = "reload",
	.synopsis = "[--dry-run]",
	.summary = "Load the configuration again; a bad file changes nothing",
	.options = CTL_OPTION_DRY_RUN,
	.run = run_reload,
	.print = print_reload,
};
