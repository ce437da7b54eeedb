/* SPDX-License-Identifier: Apache-2.0 */
#include "ctl/admission/objects.h"

#include "base/buffer.h"
#include "base/json.h"
#include "base/text.h"
#include "ctl/admission/demand.h"

/* A mirror pod only shows a static pod, which the kubelet runs as its file has it. */
#define NOT_A_MIRROR                             \
	"!has(object.metadata.annotations) ||\n" \
	"!('kubernetes.io/config.mirror' in object.metadata.annotations)"

void object_add_buffer(struct json *object, const char *key, const struct buffer *text)
{
	if (text->failed)
		json_add(object, key, NULL);
	else
		json_add_text(object, key, buffer_text(text));
}

struct json *object_add_named(struct json *array, const char *name)
{
	struct json *item = json_add_object(array, NULL);

	json_add_text(item, "name", name);
	return item;
}

void object_add_expression(struct json *array, const char *name, const char *expression)
{
	json_add_text(object_add_named(array, name), "expression", expression);
}

void object_add_rule(struct json *rules, const char *group, const char *operation,
		     const char *resource)
{
	struct json *rule = json_add_object(rules, NULL);

	json_add_text(json_add_array(rule, "apiGroups"), NULL, group);
	json_add_text(json_add_array(rule, "apiVersions"), NULL, "v1");
	json_add_text(json_add_array(rule, "operations"), NULL, operation);
	json_add_text(json_add_array(rule, "resources"), NULL, resource);
}

static struct json *add_object(struct json *items, const char *api_version, const char *kind,
			       const char *name)
{
	struct json *object = json_add_object(items, NULL);
	char group[64];

	TEXT_FORMAT(group, "admissionregistration.k8s.io/%s", api_version);
	json_add_text(object, "apiVersion", group);
	json_add_text(object, "kind", kind);
	json_add_text(json_add_object(object, "metadata"), "name", name);
	return json_add_object(object, "spec");
}

struct json *object_add_mutating(struct json *items, const char *name, const char *api_version,
				 const struct config *all_nodes, struct json **ret_variables)
{
	struct json *spec = add_object(items, api_version, "MutatingAdmissionPolicy", name);
	struct json *conditions, *variables;

	/* It sees every pod of the cluster, and must never stop one. */
	json_add_text(spec, "failurePolicy", "Ignore");
	/* A webhook may add a label or a container later. */
	json_add_text(spec, "reinvocationPolicy", "IfNeeded");
	object_add_rule(json_add_array(json_add_object(spec, "matchConstraints"), "resourceRules"),
			"", "CREATE", "pods");
	conditions = json_add_array(spec, "matchConditions");
	object_add_expression(conditions, "own-network",
			      "!has(object.spec.hostNetwork) || !object.spec.hostNetwork");
	object_add_expression(conditions, "not-a-mirror", NOT_A_MIRROR);
	variables = json_add_array(spec, "variables");
	cel_add_variables(variables, all_nodes);
	object_add_expression(variables, "labels",
			      "has(object.metadata.labels) ? object.metadata.labels : {}");

	json_add_text(add_object(items, api_version, "MutatingAdmissionPolicyBinding", name),
		      "policyName", name);
	*ret_variables = variables;
	return spec;
}

struct json *object_add_validating(struct json *items, const char *name)
{
	struct json *spec = add_object(items, "v1", "ValidatingAdmissionPolicy", name);
	struct json *binding = add_object(items, "v1", "ValidatingAdmissionPolicyBinding", name);

	/* Otherwise an object could pass by being too costly to check. */
	json_add_text(spec, "failurePolicy", "Fail");
	json_add_text(binding, "policyName", name);
	json_add_text(json_add_array(binding, "validationActions"), NULL, "Deny");
	return spec;
}

void object_add_mutation(struct json *spec, const struct buffer *cel)
{
	struct json *mutation = json_add_object(json_add_array(spec, "mutations"), NULL);

	json_add_text(mutation, "patchType", "JSONPatch");
	object_add_buffer(json_add_object(mutation, "jsonPatch"), "expression", cel);
}
