/* SPDX-License-Identifier: Apache-2.0 */
#include "base/buffer.h"
#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "config/config.h"
#include "ctl/command.h"
#include "ctl/render.h"
#include "kernel/pci/numa.h"
#include "plan/plan.h"
#include "vfplug.h"

static const struct ctl_column columns[] = {
	{ "INTERFACE", "name" }, { "POLICY", "policy" },   { "POOL", "pool" },
	{ "RAIL", "rail" },	 { "NETWORK", "network" }, { "DEVICE", "device" },
};

static int validate_explain(const struct ctl_arguments *arguments, struct error *error)
{
	if (arguments->node && !arguments->config)
		return error_set(error, -EINVAL, "--node needs --config");
	if ((arguments->node_labels.count || arguments->namespace_labels.count) &&
	    !arguments->config)
		return error_set(error, -EINVAL, "--%s-label needs --config",
				 arguments->node_labels.count ? "node" : "namespace");
	if (arguments->cpus && arguments->cpus[strspn(arguments->cpus, "0123456789,-")])
		return error_set(error, -EINVAL, "--cpus takes a list such as 0-3,8, not '%s'",
				 arguments->cpus);
	return 0;
}

static int run_explain(const struct ctl_arguments *arguments, struct ctl_result *result,
		       struct error *error)
{
	CLEANUP(config_free) struct config *config = NULL;
	struct subject subject = {
		.namespace = arguments->namespace ? arguments->namespace : VFPLUG_LOCAL_NAMESPACE,
		.labels = &arguments->labels,
		.annotations = &arguments->annotations,
		.numa_unknown = "--cpus does not pin it to some of the CPUs",
	};
	int r;

	if (!arguments->config)
		return ctl_command_send(arguments, result, error);
	if (arguments->namespace_labels.count > 0)
		subject.namespace_labels.labels = &arguments->namespace_labels;
	else
		subject.namespace_labels.doubt = "give its labels with --namespace-label";
	r = ctl_config_load(arguments->config, arguments, NULL, &config, error);
	result->failed_in_file = r < 0;
	if (r < 0)
		return r;
	r = arguments->cpus ? numa_nodes_of_cpus(arguments->cpus, &subject.numa_nodes) : 0;
	if (r == -EINVAL)
		return error_set(error, r, "'%s' is not a list of this host's CPUs, such as 0-3,8",
				 arguments->cpus);
	if (r < 0)
		return error_errno(error, r, "cannot read the NUMA nodes");
	result->value = result->owner = json_new_object();
	r = result->owner ? plan_explain(config, &subject, NULL, 0, result->owner) : -ENOMEM;
	return r < 0 ? error_errno(error, r, "cannot explain") : 0;
}

static void print_explain(const struct ctl_arguments *arguments, const struct json *result,
			  struct buffer *output)
{
	const struct json *interfaces = json_get(result, "interfaces");
	const char *reason = json_get_text(result, "reason");
	const bool matched = json_is_true(json_get(result, "matched"));

	ctl_render_lines(output, "", json_get(result, "reasons"), "");
	if (output->length > 0)
		buffer_add_text(output, "\n");
	if (!matched) {
		buffer_add_text(
			output,
			"No policy matches: the workload would start with no interfaces from vfplug.\n");
	} else if (!json_is_true(json_get(result, "satisfiable"))) {
		ctl_render_line(output, "The workload would be refused: ", reason, "");
	} else if (json_length(interfaces) == 0) {
		buffer_add_text(output, "The workload's request asks for no interfaces.\n");
	} else {
		buffer_add_text(output,
				arguments->config
					? "The workload would get, if there are free devices:\n"
					: "The workload would get:\n");
		ctl_render_table(output, interfaces, columns, ARRAY_SIZE(columns));
	}
}

const struct ctl_command ctl_explain = {
	.name = "explain",
	.synopsis = "[--config FILE] [--namespace NS] [--label KEY=VALUE]... [--cpus LIST]",
	.summary = "Show what a workload would get, and why",
	.options = CTL_OPTION_CONFIG | CTL_OPTION_NODE | CTL_OPTION_NAMESPACE | CTL_OPTION_LABEL |
		   CTL_OPTION_ANNOTATION | CTL_OPTION_CPUS | CTL_OPTION_NAMESPACE_LABEL,
	.validate = validate_explain,
	.run = run_explain,
	.print = print_explain,
};
