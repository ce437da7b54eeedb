/* SPDX-License-Identifier: Apache-2.0 */
#include <inttypes.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "config/config.h"
#include "ctl/command.h"
#include "ctl/render.h"
#include "vfplug.h"

static const char *checked_file(const struct ctl_arguments *arguments)
{
	return arguments->operand ? arguments->operand : VFPLUG_CONFIG_FILE;
}

static int run_check(const struct ctl_arguments *arguments, struct ctl_result *result,
		     struct error *error)
{
	CLEANUP(config_free) struct config *config = NULL;
	const int r = ctl_config_load(checked_file(arguments), arguments, NULL, &config, error);

	result->failed_in_file = r < 0;
	if (r < 0)
		return r;
	result->value = result->owner = json_new_object();
	json_add_text(result->owner, "file", checked_file(arguments));
	json_add_u64(result->owner, "pools", config->pool_count);
	json_add_u64(result->owner, "policies", config->policy_count);
	json_add_strv(result->owner, "warnings", &config->warnings);
	json_add_flag(result->owner, "undecided",
		      config->selection_count > 0 && !config->node_labels_known);
	return result->owner ? 0 : error_no_memory(error);
}

static void add_count(struct buffer *output, uint64_t count, const char *one, const char *many)
{
	buffer_printf(output, "%" PRIu64 " %s", count, count == 1 ? one : many);
}

static void print_check(const struct ctl_arguments *arguments, const struct json *result,
			struct buffer *output)
{
	const struct json *warnings = json_get(result, "warnings");
	uint32_t pools = 0, policies = 0;

	json_get_u32(result, "pools", &pools);
	json_get_u32(result, "policies", &policies);
	ctl_render_lines(output, "warning: ", warnings, "");
	text_add_printable(output, checked_file(arguments));
	buffer_add_text(output, " is valid: ");
	add_count(output, pools, "pool, ", "pools, ");
	add_count(output, policies, "policy, ", "policies, ");
	add_count(output, json_length(warnings), "warning.\n", "warnings.\n");
	if (json_get(result, "undecided"))
		buffer_add_text(
			output,
			"It has a nodeSelector: check what each kind of node makes of it with --node-label.\n");
}

const struct ctl_command ctl_check = {
	.name = "check",
	.synopsis = "[FILE] [--node NAME]",
	.summary = "Check a configuration file and its conf.d, without the daemon",
	.options = CTL_OPTION_NODE,
	.operand = "file",
	.run = run_check,
	.print = print_check,
};
