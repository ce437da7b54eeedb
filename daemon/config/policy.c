/* SPDX-License-Identifier: Apache-2.0 */
#include "config/sections.h"

#include "base/array.h"
#include "base/text.h"
#include "vfplug.h"

#define POLICY_NAME_MAX 253U

/* The text that was typed, even if YAML would call it a number, a boolean or null. */
static int add_label_value(const struct value *value, void *target)
{
	if (value->node->kind != NODE_SCALAR)
		return value_refuse(
			value,
			"a label's value cannot be %s; expected text, or matchExpressions with In for several",
			node_describe(value->node).text);
	return scalar_append(value, value->node->text, target);
}

static int read_match_labels(const struct value *value, void *target)
{
	struct policy *policy = target;
	int r = 0;

	if (value->node->kind != NODE_MAP && node_length(value->node) > 0)
		return value_expected(value, "a map of labels, such as {network: fast}");
	if (value->node->pair_count == 0)
		return value_warn(value, "matchLabels is empty, so it rules out no workload");
	for (size_t i = 0; r == 0 && i < value->node->pair_count; i++) {
		const struct value key = value_with(value, value->node->pairs[i].key);
		const struct value text = value_with(value, value->node->pairs[i].value);
		struct requirement *requirement =
			ARRAY_ADD(policy->requirements, policy->requirement_count);

		if (!requirement)
			return error_no_memory(value->error);
		/* YAML reads {a=b} and {a:b} as a key with no value, which would never match. */
		if (strpbrk(key.node->text, "=:") && node_is_null(text.node))
			return value_refuse(&key,
					    "the label %s has no value; write it as \"key: value\"",
					    QUOTED(key.node->text));
		requirement->op = LABEL_IN;
		r = scalar_read_line(&key, &requirement->key);
		if (r == 0)
			r = add_label_value(&text, &requirement->values);
	}
	return r;
}

static const struct choice operators[] = {
	[LABEL_IN] = { "In", LABEL_IN, CHOICE_LISTED },
	[LABEL_NOT_IN] = { "NotIn", LABEL_NOT_IN, CHOICE_LISTED },
	[LABEL_EXISTS] = { "Exists", LABEL_EXISTS, CHOICE_LISTED },
	[LABEL_DOES_NOT_EXIST] = { "DoesNotExist", LABEL_DOES_NOT_EXIST, CHOICE_LISTED },
	{ 0 },
};

static const struct field expression_fields[] = {
	{ "key", scalar_read_line, offsetof(struct requirement, key), .required = "a label's key" },
	{ "operator", scalar_read_choice, offsetof(struct requirement, op), .choices = operators,
	  .required = "In, NotIn, Exists or DoesNotExist" },
	{ "values", add_label_value, offsetof(struct requirement, values), .each = true },
	{ 0 },
};

static int add_expression(const struct value *value, void *target)
{
	struct policy *policy = target;
	struct requirement *requirement =
		ARRAY_ADD(policy->requirements, policy->requirement_count);
	bool takes_values;
	int r;

	if (!requirement)
		return error_no_memory(value->error);
	r = schema_read(value, expression_fields, requirement);
	if (r < 0)
		return r;
	takes_values = requirement->op == LABEL_IN || requirement->op == LABEL_NOT_IN;
	if (takes_values && requirement->values.count == 0)
		return value_refuse_key(value, "operator",
					"%s has no values; add some, or use Exists or DoesNotExist",
					operators[requirement->op].name);
	if (!takes_values && requirement->values.count > 0)
		return value_refuse_key(value, "values",
					"%s takes no values; remove them, or use In or NotIn",
					operators[requirement->op].name);
	return 0;
}

static int check_against_earlier(const struct value *value, const struct policy *policy)
{
	const struct interface *last = &policy->interfaces[policy->interface_count - 1];
	uint32_t total = last->count;

	for (const struct interface *other = policy->interfaces; other < last; other++) {
		total += other->count;
		if (last->settings.name[0] && text_equal(last->settings.name, other->settings.name))
			return value_refuse_key(
				value, "name",
				"the policy has two interfaces named %s; each needs a name of its own",
				QUOTED(last->settings.name));
	}
	if (total > VFPLUG_INTERFACES_MAX)
		return value_refuse_key(value, "count",
					"this makes %u interfaces; the limit is %u per workload",
					total, VFPLUG_INTERFACES_MAX);
	return 0;
}

static int add_interface(const struct value *value, struct policy *policy)
{
	struct draft *draft = value->draft;
	struct interface *interface = ARRAY_ADD(policy->interfaces, policy->interface_count);

	if (!interface || ARRAY_APPEND(draft->interfaces, draft->interface_count, value->node) < 0)
		return error_no_memory(value->error);
	return config_read_interface(value, interface) ?: check_against_earlier(value, policy);
}

static int add_entry(const struct value *value, void *target)
{
	return node_find(value->node, "rails") ? config_add_rails(value, target, add_interface)
					       : add_interface(value, target);
}

static int add_namespace(const struct value *value, void *target)
{
	const int r = scalar_add_word(value, target);

	if (r < 0 || strchr(value->node->text, '[') ||
	    !strpbrk(value->node->text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ"))
		return r;
	return value_warn(value, "%s matches no pod, since their namespaces are in lower case",
			  QUOTED(value->node->text));
}

static const struct field match_fields[] = {
	{ "namespaces", add_namespace, offsetof(struct policy, namespaces), .each = true,
	  .required = "those that may use the policy, " VFPLUG_LOCAL_NAMESPACE
		      " for workloads outside Kubernetes, or \"*\" for all" },
	{ "matchLabels", .read = read_match_labels },
	{ "matchExpressions", add_expression, .each = true },
	{ 0 },
};

static const struct field fields[] = {
	{ "name", scalar_read_name, offsetof(struct policy, name), .max = POLICY_NAME_MAX,
	  .required = "a name for messages to refer to" },
	{ "match", schema_read_section, .fields = match_fields,
	  .required = "a map with namespaces, and usually matchLabels" },
	{ "interfaces", add_entry, .each = true,
	  .required = "at least one, such as [{pool: NAME}]" },
	{ 0 },
};

int config_add_policy(const struct value *value, void *target)
{
	struct config *config = target;
	struct policy *policy = ARRAY_ADD(config->policies, config->policy_count);

	if (!policy ||
	    ARRAY_APPEND(value->draft->policies, value->draft->policy_count, value->node) < 0)
		return error_no_memory(value->error);
	return schema_read(value, fields, policy);
}

void config_clear_policy(struct policy *policy)
{
	for (size_t i = 0; i < policy->requirement_count; i++) {
		free(policy->requirements[i].key);
		strv_clear(&policy->requirements[i].values);
	}
	for (size_t i = 0; i < policy->interface_count; i++)
		config_clear_interface(&policy->interfaces[i]);
	free(policy->name);
	strv_clear(&policy->namespaces);
	free(policy->requirements);
	free(policy->interfaces);
}
