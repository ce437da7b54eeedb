/* SPDX-License-Identifier: Apache-2.0 */
#include "config/labels.h"

#include <ctype.h>

#include "base/text.h"
#include "config/draft.h"
#include "config/resource.h"
#include "config/schema.h"

#include "vfplug.h"

#define NAME_LENGTH_MAX 63U
#define PREFIX_LENGTH_MAX 253U
#define NAME_RULE "up to 63 letters, digits, '-', '_' and '.', with a letter or digit at each end"

static bool is_name(const char *text)
{
	const size_t length = strlen(text);

	for (const char *c = text; *c; c++)
		if (!isalnum((unsigned char)*c) && (!strchr("-_.", *c) || c == text || !c[1]))
			return false;
	return length > 0 && length <= NAME_LENGTH_MAX;
}

/* An annotation's key differs from a label's only in that its prefix may have capitals. */
static bool is_key(const char *text, bool any_case)
{
	const char *slash = strchr(text, '/');
	char prefix[PREFIX_LENGTH_MAX + 1];

	if (!slash)
		return is_name(text);
	if (!TEXT_FORMAT(prefix, "%.*s", (int)(slash - text), text))
		return false;
	for (char *c = prefix; any_case && *c; c++)
		*c = (char)tolower((unsigned char)*c);
	return config_is_domain(prefix) && is_name(slash + 1);
}

/* What is not written reads as a list of nothing. */
static const struct node *child(const struct node *map, const char *key)
{
	static const struct node nothing = { .kind = NODE_LIST };
	const struct node_pair *pair = node_find(map, key);

	return pair ? pair->value : &nothing;
}

static int check_key(const struct value *base, const struct node *key, bool annotation)
{
	const struct value value = value_with(base, key);

	if (key->kind != NODE_SCALAR || is_key(key->text, annotation))
		return 0;
	return value_warn(&value,
			  "no Kubernetes pod can have the %s %s; a key has " NAME_RULE
			  ", perhaps after a domain and '/'",
			  annotation ? "annotation" : "label", QUOTED(key->text));
}

static int check_value(const struct value *base, const struct node *key, const struct node *text,
		       bool for_pods)
{
	const struct value value = value_with(base, text);

	if (text->plain && !text->text[0])
		return value_warn(
			&value,
			"the label %s has no value here; write one, \"\" if an empty one is meant, or matchExpressions with Exists for any",
			QUOTED(key->text));
	/* These two are names, which the API server does not see as labels. */
	if (!for_pods || !text->text[0] || is_name(text->text) ||
	    text_equal(key->text, "io.kubernetes.pod.name") ||
	    text_equal(key->text, VFPLUG_NETNS_LABEL))
		return 0;
	return value_warn(&value, "no Kubernetes pod can have a label with the value %s; %s",
			  QUOTED(text->text),
			  strchr(text->text, ',') ? "for several, list them in the values of In"
						  : "a value has " NAME_RULE);
}

static int check_label(const struct value *base, const struct node *key, const struct node *values,
		       bool for_pods)
{
	int r = for_pods ? check_key(base, key, false) : 0;

	if (r == 0 && values->kind == NODE_SCALAR)
		return check_value(base, key, values, for_pods);
	for (size_t i = 0; r == 0 && i < values->item_count; i++)
		r = check_value(base, key, values->items[i], for_pods);
	return r;
}

static int check_policy(const struct value *base, const struct node *policy, bool for_pods)
{
	const struct node *labels = child(child(policy, "match"), "matchLabels");
	const struct node *expressions = child(child(policy, "match"), "matchExpressions");
	const struct node *interfaces = child(policy, "interfaces");
	int r = 0;

	for (size_t i = 0; r == 0 && i < labels->pair_count; i++)
		r = check_label(base, labels->pairs[i].key, labels->pairs[i].value, for_pods);
	for (size_t i = 0; r == 0 && i < node_length(expressions); i++) {
		const struct node *values = child(node_at(expressions, i), "values");

		/* Exists may have a "values:" with nothing after it. */
		r = check_label(base, child(node_at(expressions, i), "key"),
				node_is_null(values) ? child(values, "") : values, for_pods);
	}
	for (size_t i = 0; r == 0 && for_pods && i < node_length(interfaces); i++)
		r = check_key(base,
			      child(child(node_at(interfaces, i), "podRequest"), "annotation"),
			      true);
	return r;
}

static bool admits_pods(const struct policy *policy)
{
	for (size_t i = 0; i < policy->namespaces.count; i++)
		if (!text_equal(policy->namespaces.items[i], VFPLUG_LOCAL_NAMESPACE))
			return true;
	return false;
}

int config_warn_of_labels(struct draft *draft, struct error *error)
{
	const struct value base = { .draft = draft, .error = error };
	bool any_for_pods = false;
	int r = 0;

	for (size_t i = 0; r == 0 && i < draft->policy_count; i++) {
		const bool for_pods = admits_pods(&draft->config->policies[i]);

		any_for_pods |= for_pods;
		r = check_policy(&base, draft->policies[i], for_pods);
	}
	if (!any_for_pods || !draft->pod_labels)
		return r;
	for (size_t i = 0; r == 0 && i < node_length(draft->pod_labels); i++)
		r = check_key(&base, node_at(draft->pod_labels, i), false);
	return r;
}
