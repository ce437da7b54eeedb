/* SPDX-License-Identifier: Apache-2.0 */
#include <inttypes.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/json.h"
#include "base/strv.h"
#include "base/text.h"
#include "config/config.h"
#include "ctl/admission/demand.h"
#include "ctl/admission/validation.h"
#include "ctl/command.h"
#include "ctl/yaml_writer.h"

#define VERSION_ADVICE \
	"the MutatingAdmissionPolicy is v1beta1, which Kubernetes serves from 1.34, and only with the feature gate MutatingAdmissionPolicy and --runtime-config=admissionregistration.k8s.io/v1beta1=true; from 1.36, choose --api-version v1"

#define NOTHING_TO_ADD \
	"there is nothing to add, since no policy gives pods an interface without a podRequest; delete the MutatingAdmissionPolicy vfplug if you have one"

#define OBJECT_NAME "vfplug"

/* A mirror pod only shows a static pod, which the kubelet runs as its file has it. */
#define NOT_A_MIRROR                             \
	"!has(object.metadata.annotations) ||\n" \
	"!('kubernetes.io/config.mirror' in object.metadata.annotations)"

/* Sidecars add to the pod's sum as containers do. Other init containers do not. */
#define LASTING_CONTAINERS                                                                \
	"object.spec.containers +\n"                                                      \
	"(has(object.spec.initContainers) ? object.spec.initContainers : []).filter(c,\n" \
	"  has(c.restartPolicy) && c.restartPolicy == 'Always')"

#define MISSING_RESOURCES                                                                         \
	"variables.wanted.filter(r, variables.wanted[r] > 0 && !variables.containers.exists(c,\n" \
	"  has(c.resources) && (has(c.resources.limits) && r in c.resources.limits ||\n"          \
	"                       has(c.resources.requests) && r in c.resources.requests)))"

static void add_buffer(struct json *object, const char *key, const struct buffer *text)
{
	if (text->failed)
		json_add(object, key, NULL);
	else
		json_add_text(object, key, buffer_text(text));
}

static struct json *add_named(struct json *array, const char *name)
{
	struct json *item = json_add_object(array, NULL);

	json_add_text(item, "name", name);
	return item;
}

static void add_expression(struct json *array, const char *name, const char *expression)
{
	json_add_text(add_named(array, name), "expression", expression);
}

static struct json *add_object(struct json *items, const char *api_version, const char *kind)
{
	struct json *object = json_add_object(items, NULL);
	char group[64];

	TEXT_FORMAT(group, "admissionregistration.k8s.io/%s", api_version);
	json_add_text(object, "apiVersion", group);
	json_add_text(object, "kind", kind);
	json_add_text(json_add_object(object, "metadata"), "name", OBJECT_NAME);
	return json_add_object(object, "spec");
}

static void add_scope(struct json *spec)
{
	struct json *rules =
		json_add_array(json_add_object(spec, "matchConstraints"), "resourceRules");
	struct json *rule = json_add_object(rules, NULL);
	struct json *conditions = json_add_array(spec, "matchConditions");

	json_add_text(json_add_array(rule, "apiGroups"), NULL, "");
	json_add_text(json_add_array(rule, "apiVersions"), NULL, "v1");
	json_add_text(json_add_array(rule, "operations"), NULL, "CREATE");
	json_add_text(json_add_array(rule, "resources"), NULL, "pods");
	add_expression(conditions, "own-network",
		       "!has(object.spec.hostNetwork) || !object.spec.hostNetwork");
	add_expression(conditions, "not-a-mirror", NOT_A_MIRROR);
}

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
	add_buffer(add_named(variables, "wanted"), "expression", &cel);
}

static void add_variables(struct json *variables, const struct demands *demands)
{
	add_expression(variables, "labels",
		       "has(object.metadata.labels) ? object.metadata.labels : {}");
	for (size_t i = 0; i < demands->count; i++) {
		CLEANUP(buffer_clear) struct buffer cel = { 0 };
		char name[32];

		TEXT_FORMAT(name, "policy%zu", i + 1);
		buffer_printf(&cel, "// %s\n%s", demands->items[i].policy,
			      demands->items[i].condition);
		add_buffer(add_named(variables, name), "expression", &cel);
	}
	add_wanted(variables, demands);
	add_expression(variables, "containers", LASTING_CONTAINERS);
	add_expression(variables, "missing", MISSING_RESOURCES);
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

static void add_mutation(struct json *mutations)
{
	CLEANUP(buffer_clear) struct buffer cel = { 0 };
	struct json *mutation = json_add_object(mutations, NULL);

	/* An extended resource needs a limit, and a request that equals it. */
	buffer_add_text(&cel, "size(variables.missing) == 0 ? [] : []");
	add_patches(&cel, "limits");
	add_patches(&cel, "requests");
	json_add_text(mutation, "patchType", "JSONPatch");
	add_buffer(json_add_object(mutation, "jsonPatch"), "expression", &cel);
}

static void add_mutating(struct json *items, const struct demands *demands,
			 const struct config *all_nodes, const char *api_version)
{
	struct json *spec = add_object(items, api_version, "MutatingAdmissionPolicy");
	struct json *variables;

	/* It sees every pod of the cluster, and must never stop one. */
	json_add_text(spec, "failurePolicy", "Ignore");
	/* A webhook may add a label later. */
	json_add_text(spec, "reinvocationPolicy", "IfNeeded");
	add_scope(spec);
	variables = json_add_array(spec, "variables");
	cel_add_variables(variables, all_nodes);
	add_variables(variables, demands);
	add_mutation(json_add_array(spec, "mutations"));

	spec = add_object(items, api_version, "MutatingAdmissionPolicyBinding");
	json_add_text(spec, "policyName", OBJECT_NAME);
}

/* A Kubernetes List of the policies and their bindings. NULL, or incomplete, without memory. */
static struct json *manifest_new(const struct demands *demands, const struct config *all_nodes,
				 const char *api_version)
{
	struct json *list = json_new_object();
	struct json *items, *spec;

	json_add_text(list, "apiVersion", "v1");
	json_add_text(list, "kind", "List");
	items = json_add_array(list, "items");
	if (demands->count > 0)
		add_mutating(items, demands, all_nodes, api_version);
	validation_fill(add_object(items, "v1", "ValidatingAdmissionPolicy"), all_nodes);
	spec = add_object(items, "v1", "ValidatingAdmissionPolicyBinding");
	json_add_text(spec, "policyName", OBJECT_NAME);
	json_add_text(json_add_array(spec, "validationActions"), NULL, "Deny");
	return list;
}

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
	CLEANUP(config_free) struct config *all_nodes = NULL;
	CLEANUP(config_free) struct config *one_node = NULL;
	CLEANUP(demands_clear) struct demands demands = { 0 };
	const char *file = ctl_config_file(arguments);
	const struct config *config;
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
		r = demands_of_config(config, &demands, &result->warnings, error);
	if (r < 0)
		return r;
	if (all_nodes->pool_count == 0)
		return error_set(error, -ENOENT,
				 "there is nothing to add or refuse: %s has no pool", file);
	if (demands.count == 0 && strv_add(&result->warnings, NOTHING_TO_ADD) < 0)
		return error_no_memory(error);
	if (!config->kubelet_dir &&
	    strv_add(
		    &result->warnings,
		    "sources.kubelet is off, so no node offers these resources and the pods would stay Pending") <
		    0)
		return error_no_memory(error);
	if (demands.count > 0 && !arguments->api_version &&
	    strv_add(&result->warnings, VERSION_ADVICE) < 0)
		return error_no_memory(error);
	result->value = result->owner =
		manifest_new(&demands, all_nodes, api_version_of(arguments));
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
	.summary = "Print Kubernetes policies that add and check pods' requests",
	.options = CTL_OPTION_CONFIG | CTL_OPTION_NODE | CTL_OPTION_API_VERSION,
	.validate = validate_admission,
	.run = run_admission,
	.print = print_admission,
};
