/* SPDX-License-Identifier: Apache-2.0 */
#include <signal.h>
#include <stdio.h>

#include "base/buffer.h"
#include "base/error.h"
#include "ctl/arguments.h"
#include "ctl/command.h"
#include "ctl/render.h"
#include "vfplug.h"

static int produce(const struct ctl_arguments *arguments, struct ctl_result *result,
		   struct buffer *output, struct error *error)
{
	if (arguments->help) {
		ctl_arguments_help(arguments->command, output);
	} else if (arguments->version) {
		buffer_add_text(output, "vfplugctl " VFPLUG_VERSION "\n");
	} else {
		const int r =
			(arguments->command->run ?: ctl_command_send)(arguments, result, error);

		if (r < 0 || !result->value)
			return r;
		for (size_t i = 0; i < result->warnings.count; i++)
			ctl_report(CTL_PREFIX "warning: ", result->warnings.items[i]);
		if (arguments->json)
			ctl_render_json(output, result->value, true);
		else
			arguments->command->print(arguments, result->value, output);
	}
	return output->failed ? error_no_memory(error) : 0;
}

int main(int argc, char *argv[])
{
	CLEANUP(ctl_arguments_clear) struct ctl_arguments arguments = { 0 };
	CLEANUP(ctl_result_clear) struct ctl_result result = { 0 };
	CLEANUP(buffer_clear) struct buffer output = { 0 };
	struct error error = { 0 };
	int r;

	signal(SIGPIPE, SIG_IGN);
	r = ctl_arguments_parse(argc, (const char *const *)argv, &arguments, &error);
	if (r == -EINVAL) {
		ctl_report(CTL_PREFIX, error.message);
		fprintf(stderr, "Try 'vfplugctl %s%s--help'.\n",
			arguments.command ? arguments.command->name : "",
			arguments.command ? " " : "");
		return VFPLUG_EXIT_USAGE;
	}
	if (r == 0)
		r = produce(&arguments, &result, &output, &error);
	if (r == 0 && (fputs(buffer_text(&output), stdout) < 0 || fclose(stdout) != 0))
		r = error_errno(&error, -errno, "cannot write to stdout");
	if (r < 0)
		ctl_report(result.failed_in_file ? "" : CTL_PREFIX, error.message);
	return r < 0 || result.unwell ? EXIT_FAILURE : EXIT_SUCCESS;
}
