/* SPDX-License-Identifier: Apache-2.0 */
#include "base/buffer.h"
#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "config/config.h"
#include "ctl/admission/demand.h"
#include "ctl/admission/manifest.h"
#include "ctl/yaml_writer.h"
#include "ctl/arguments.h"
#include "ctl/command.h"

#define VERSION_ADVICE \
	"this is v1beta1, which Kubernetes serves from 1.34, and only with the feature gate MutatingAdmissionPolicy and --runtime-config=admissionregistration.k8s.io/v1beta1=true; from 1.36, choose --api-version v1"

static const char *api_version_of(const struct ctl_arguments *arguments)
{
	return arguments->api_version ? arguments->api_version : "v1beta1";
}

static int validate_admission(const struct ctl_arguments *arguments, struct error *error)
{
	const char *version = api_version_of(arguments);

	if (text_equal(version, "v1alpha1") || text_equal(version, "v1beta1") ||
	    text_equal(version, "v1"))
		return 0;
	return error_set(error, -EINVAL, "--api-version takes v1alpha1, v1beta1 or v1, not '%s'",
			 version);
}

static int run_admission(const struct ctl_arguments *arguments, struct ctl_result *result,
			 struct error *error)
{
	CLEANUP(config_free) struct config *config = NULL;
	CLEANUP(demands_clear) struct demands demands = { 0 };
	const char *file = ctl_config_file(arguments);
	int r = arguments->node ? config_load(file, arguments->node, &config, error)
				: config_load_all_nodes(file, &config, error);

	result->failed_in_file = r < 0;
	if (r == 0)
		r = demands_of_config(config, &demands, &result->warnings, error);
	if (r < 0)
		return r;
	if (demands.count == 0)
		return error_set(
			error, -ENOENT,
			"there is nothing to add: no policy in %s gives pods an interface without a podRequest",
			file);
	if (!config->kubelet_dir &&
	    strv_add(
		    &result->warnings,
		    "sources.kubelet is off, so no node offers these resources and the pods would stay Pending") <
		    0)
		return error_no_memory(error);
	if (!arguments->api_version && strv_add(&result->warnings, VERSION_ADVICE) < 0)
		return error_no_memory(error);
	result->value = result->owner = manifest_new(&demands, api_version_of(arguments));
	return json_is_complete(result->owner) ? 0 : error_no_memory(error);
}

static void print_admission(const struct ctl_arguments *arguments, const struct json *result,
			    struct buffer *output)
{
	const struct json *items = json_get(result, "items");

	(void)arguments;
	buffer_add_text(
		output,
		"# From 'vfplugctl admission-policy'. Make it again when the policies change.\n");
	for (size_t i = 0; i < json_length(items); i++)
		yaml_add_document(output, json_at(items, i));
}

const struct ctl_command ctl_admission_policy = {
	.name = "admission-policy",
	.synopsis = "[--config FILE] [--node NAME] [--api-version VERSION]",
	.summary = "Print a Kubernetes policy that adds requests to matching pods",
	.options = CTL_OPTION_CONFIG | CTL_OPTION_NODE | CTL_OPTION_API_VERSION,
	.validate = validate_admission,
	.run = run_admission,
	.print = print_admission,
};
