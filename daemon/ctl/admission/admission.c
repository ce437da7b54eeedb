/* SPDX-License-Identifier: Apache-2.0 */
#include <inttypes.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/json.h"
#include "base/strv.h"
#include "base/text.h"
#include "config/config.h"
#include "ctl/admission/demand.h"
#include "ctl/admission/dra.h"
#include "ctl/admission/objects.h"
#include "ctl/admission/validation.h"
#include "ctl/command.h"
#include "ctl/yaml_writer.h"

#define VERSION_ADVICE \
	"the MutatingAdmissionPolicy is v1beta1, which Kubernetes serves from 1.34, and only with the feature gate MutatingAdmissionPolicy and --runtime-config=admissionregistration.k8s.io/v1beta1=true; from 1.36, choose --api-version v1"

#define NOTHING_TO_ADD \
	"there is nothing to add, since no policy gives pods an interface without a podRequest; delete the MutatingAdmissionPolicy vfplug if you have one"

#define NO_PLUGIN \
	"sources.kubelet is off, so no node offers these resources and the pods would stay Pending"

#define DRA_LEFT_OUT "the pools that use DRA are left out; run this again with --dra"

#define OBJECT_NAME "vfplug"

/* Sidecars add to the pod's sum as containers do. Other init containers do not. */
#define LASTING_CONTAINERS                                                                \
	"object.spec.containers +\n"                                                      \
	"(has(object.spec.initContainers) ? object.spec.initContainers : []).filter(c,\n" \
	"  has(c.restartPolicy) && c.restartPolicy == 'Always')"

#define MISSING_RESOURCES                                                                         \
	"variables.wanted.filter(r, variables.wanted[r] > 0 && !variables.containers.exists(c,\n" \
	"  has(c.resources) && (has(c.resources.limits) && r in c.resources.limits ||\n"          \
	"                       has(c.resources.requests) && r in c.resources.requests)))"

static void add_sum(struct buffer *cel, const struct demands *demands, const char *resource)
{
	const char *separator = "";

	/* A list, because a long chain of + would pass the parser's limit on depth. */
	buffer_printf(cel, "  %s: [", resource);
	for (size_t i = 0; i < demands->count; i++)
		for (size_t j = 0; j < demands->items[i].amount_count; j++) {
			const struct amount *amount = &demands->items[i].amounts[j];

			if (!text_equal(amount->resource, resource))
				continue;
			buffer_printf(cel, "%s\n    variables.policy%zu ? %" PRIu64 " : 0",
				      separator, i + 1, amount->count);
			separator = ",";
		}
	buffer_add_text(cel, "].sum(),\n");
}

static void add_wanted(struct json *variables, const struct demands *demands)
{
	CLEANUP(buffer_clear) struct buffer cel = { 0 };
	CLEANUP(strv_clear) struct strv done = { 0 };

	buffer_add_text(&cel, "{\n");
	for (size_t i = 0; i < demands->count; i++)
		for (size_t j = 0; j < demands->items[i].amount_count; j++) {
			const char *resource = demands->items[i].amounts[j].resource;

			if (strv_contains(&done, resource))
				continue;
			cel.failed |= strv_add(&done, resource) < 0;
			add_sum(&cel, demands, resource);
		}
	buffer_add_text(&cel, "}");
	object_add_buffer(object_add_named(variables, "wanted"), "expression", &cel);
}

static void add_variables(struct json *variables, const struct demands *demands)
{
	for (size_t i = 0; i < demands->count; i++) {
		CLEANUP(buffer_clear) struct buffer cel = { 0 };
		char name[32];

		TEXT_FORMAT(name, "policy%zu", i + 1);
		buffer_printf(&cel, "// %s\n%s", demands->items[i].policy,
			      demands->items[i].condition);
		object_add_buffer(object_add_named(variables, name), "expression", &cel);
	}
	add_wanted(variables, demands);
	object_add_expression(variables, "containers", LASTING_CONTAINERS);
	object_add_expression(variables, "missing", MISSING_RESOURCES);
}

static void add_patches(struct buffer *cel, const char *list)
{
	buffer_printf(
		cel,
		" +\n"
		"(has(object.spec.containers[0].resources.%s) ? [] :\n"
		"  [JSONPatch{op: 'add', path: '/spec/containers/0/resources/%s', value: {}}]) +\n"
		"variables.missing.map(r, JSONPatch{op: 'add', value: string(variables.wanted[r]),\n"
		"  path: '/spec/containers/0/resources/%s/' + jsonpatch.escapeKey(r)})",
		list, list, list);
}

static void add_mutating(struct json *items, const struct demands *demands,
			 const struct config *all_nodes, const char *api_version)
{
	CLEANUP(buffer_clear) struct buffer cel = { 0 };
	struct json *variables = NULL;
	struct json *spec =
		object_add_mutating(items, OBJECT_NAME, api_version, all_nodes, &variables);

	add_variables(variables, demands);
	/* An extended resource needs a limit, and a request that equals it. */
	buffer_add_text(&cel, "size(variables.missing) == 0 ? [] : []");
	add_patches(&cel, "limits");
	add_patches(&cel, "requests");
	object_add_mutation(spec, &cel);
}

static int add_plugin_objects(struct json *items, const struct config *config,
			      const struct config *all_nodes, const char *api_version,
			      struct strv *warnings, struct error *error)
{
	CLEANUP(demands_clear) struct demands demands = { 0 };
	const int r = demands_of_config(config, &demands, warnings, error);

	if (r < 0)
		return r;
	if (demands.count > 0)
		add_mutating(items, &demands, all_nodes, api_version);
	else if (strv_add(warnings, NOTHING_TO_ADD) < 0)
		return error_no_memory(error);
	validation_fill(object_add_validating(items, OBJECT_NAME), all_nodes);
	if (!config->kubelet_dir && strv_add(warnings, NO_PLUGIN) < 0)
		return error_no_memory(error);
	return 0;
}

static bool has_pool(const struct config *config, bool dra)
{
	for (size_t i = 0; i < config->pool_count; i++)
		if (config->pools[i].dra == dra)
			return true;
	return false;
}

static int check_pools(const struct config *all_nodes, const char *file, bool dra,
		       struct strv *warnings, struct error *error)
{
	if (all_nodes->pool_count == 0)
		return error_set(error, -ENOENT,
				 "there is nothing to add or refuse: %s has no pool", file);
	if (!has_pool(all_nodes, dra))
		return error_set(
			error, -ENOENT,
			dra ? "no pool of %s uses DRA; turn on sources.dra, or leave out --dra"
			    : "every pool of %s uses DRA; add --dra",
			file);
	if (!dra && has_pool(all_nodes, true) && strv_add(warnings, DRA_LEFT_OUT) < 0)
		return error_no_memory(error);
	return 0;
}

static bool has_mutating(const struct json *items)
{
	for (size_t i = 0; i < json_length(items); i++)
		if (json_get(json_get(json_at(items, i), "spec"), "mutations"))
			return true;
	return false;
}

static const char *api_version_of(const struct ctl_arguments *arguments)
{
	return arguments->api_version ? arguments->api_version : "v1beta1";
}

static int validate_admission(const struct ctl_arguments *arguments, struct error *error)
{
	CLEANUP(strv_clear) struct strv namespaces = { 0 };
	const char *version = api_version_of(arguments);

	if (arguments->namespaces && !arguments->dra)
		return error_set(error, -EINVAL, "--namespaces is for the templates of --dra");
	if (text_equal(version, "v1alpha1") || text_equal(version, "v1beta1") ||
	    text_equal(version, "v1"))
		return dra_read_namespaces(arguments->namespaces ?: "", &namespaces, error);
	return error_set(error, -EINVAL, "--api-version takes v1alpha1, v1beta1 or v1, not '%s'",
			 version);
}

static int run_admission(const struct ctl_arguments *arguments, struct ctl_result *result,
			 struct error *error)
{
	CLEANUP(config_free) struct config *all_nodes = NULL;
	CLEANUP(config_free) struct config *one_node = NULL;
	CLEANUP(strv_clear) struct strv namespaces = { 0 };
	const char *file = ctl_config_file(arguments);
	const char *version = api_version_of(arguments);
	const struct config *config;
	struct json *items;
	/* Even with --node: a namespace that any node admits must not be refused. */
	int r = config_load_all_nodes(file, &all_nodes, error);

	if (r == 0 && (arguments->node || arguments->node_labels.count))
		r = ctl_config_load(file, arguments, NULL, &one_node, error);
	if (one_node && one_node->selection_count > 0 && !one_node->node_labels_known)
		return error_set(error, -EINVAL,
				 "%s has a nodeSelector; give the node's labels with --node-label",
				 file);
	result->failed_in_file = r < 0;
	config = one_node ?: all_nodes;
	if (r == 0)
		r = dra_read_namespaces(arguments->namespaces ?: "", &namespaces, error);
	if (r < 0)
		return r;
	result->value = result->owner = json_new_object();
	json_add_text(result->owner, "apiVersion", "v1");
	json_add_text(result->owner, "kind", "List");
	items = json_add_array(result->owner, "items");
	if (arguments->dra)
		r = dra_add_objects(items, config, all_nodes, &namespaces, version,
				    &result->warnings, error);
	else
		r = add_plugin_objects(items, config, all_nodes, version, &result->warnings, error);
	if (r == 0)
		r = check_pools(all_nodes, file, arguments->dra, &result->warnings, error);
	if (r < 0)
		return r;
	if (has_mutating(items) && !arguments->api_version &&
	    strv_add(&result->warnings, VERSION_ADVICE) < 0)
		return error_no_memory(error);
	return json_is_complete(result->owner) ? 0 : error_no_memory(error);
}

static void print_admission(const struct ctl_arguments *arguments, const struct json *result,
			    struct buffer *output)
{
	const struct json *items = json_get(result, "items");

	buffer_printf(
		output,
		"# From 'vfplugctl admission-policy%s'. Make it again when the policies change.\n",
		arguments->dra ? " --dra" : "");
	for (size_t i = 0; i < json_length(items); i++)
		yaml_add_document(output, json_at(items, i));
}

const struct ctl_command ctl_admission_policy = {
	.name = "admission-policy",
	.synopsis =
		"[--config FILE] [--node NAME] [--api-version VERSION] [--dra [--namespaces LIST]]",
	.summary = "Print Kubernetes policies that add and check pods' requests or claims",
	.options = CTL_OPTION_CONFIG | CTL_OPTION_NODE | CTL_OPTION_API_VERSION | CTL_OPTION_DRA,
	.validate = validate_admission,
	.run = run_admission,
	.print = print_admission,
};
