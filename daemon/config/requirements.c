/* SPDX-License-Identifier: Apache-2.0 */
/* Reads label selectors. */
#include "base/array.h"
#include "base/text.h"
#include "config/sections.h"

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

int config_read_match_labels(const struct value *value, void *target)
{
	struct label_selector *selector = target;
	int r = 0;

	if (value->node->kind != NODE_MAP && node_length(value->node) > 0)
		return value_expected(value, "a map of labels, such as {network: fast}");
	if (value->node->pair_count == 0)
		return value_warn(value, "matchLabels is empty, so it rules out no workload");
	for (size_t i = 0; r == 0 && i < value->node->pair_count; i++) {
		const struct value key = value_with(value, value->node->pairs[i].key);
		const struct value text = value_with(value, value->node->pairs[i].value);
		struct requirement *requirement = ARRAY_ADD(selector->items, selector->count);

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

int config_add_expression(const struct value *value, void *target)
{
	struct label_selector *selector = target;
	struct requirement *requirement = ARRAY_ADD(selector->items, selector->count);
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

int config_read_label_selector(const struct value *value, void *target)
{
	static const struct field fields[] = {
		{ "matchLabels", .read = config_read_match_labels },
		{ "matchExpressions", config_add_expression, .each = true },
		{ 0 },
	};
	const struct label_selector *selector = target;
	const int r = schema_read(value, fields, target);

	if (r == 0 && selector->count == 0)
		return value_refuse(
			value,
			"%s is empty; expected matchLabels or matchExpressions, or no such key",
			value->field->key);
	draft_need_api(value->draft, value->node, value->field->key);
	return r;
}
