/* SPDX-License-Identifier: Apache-2.0 */
#include "config/draft.h"

#include <ctype.h>

#include "base/text.h"
#include "config/scalar.h"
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
	return scalar_is_domain(prefix) && is_name(slash + 1);
}

static int check_key(const struct draft *draft, const struct node *key, bool annotation)
{
	if (!key || is_key(key->text, annotation))
		return 0;
	return draft_warn(draft, key,
			  "no Kubernetes pod can have the %s %s; a key has " NAME_RULE
			  ", perhaps after a domain and '/'",
			  annotation ? "annotation" : "label", QUOTED(key->text));
}

static int check_value(const struct draft *draft, const struct node *key, const struct node *text,
		       bool for_pods)
{
	if (text->plain && !text->text[0])
		return draft_warn(
			draft, text,
			"the label %s has no value here; write one, \"\" if an empty one is meant, or matchExpressions with Exists for any",
			QUOTED(key->text));
	/* These two are names, which the API server does not see as labels. */
	if (!for_pods || !text->text[0] || is_name(text->text) ||
	    text_equal(key->text, "io.kubernetes.pod.name") ||
	    text_equal(key->text, VFPLUG_NETNS_LABEL))
		return 0;
	return draft_warn(draft, text, "no Kubernetes pod can have a label with the value %s; %s",
			  QUOTED(text->text),
			  strchr(text->text, ',') ? "for several, list them in the values of In"
						  : "a value has " NAME_RULE);
}

static int check_policy(const struct draft *draft, const struct node *policy, bool for_pods)
{
	const struct node *labels = node_get(node_get(policy, "match"), "matchLabels");
	const struct node *expressions = node_get(node_get(policy, "match"), "matchExpressions");
	const struct node *interfaces = node_get(policy, "interfaces");
	int r = 0;

	for (size_t i = 0; r == 0 && labels && i < labels->pair_count; i++) {
		const struct node_pair *label = &labels->pairs[i];

		r = for_pods ? check_key(draft, label->key, false) : 0;
		if (r == 0)
			r = check_value(draft, label->key, label->value, for_pods);
	}
	for (size_t i = 0; r == 0 && i < node_length(expressions); i++) {
		const struct node *key = node_get(node_at(expressions, i), "key");
		const struct node *values = node_get(node_at(expressions, i), "values");

		r = for_pods ? check_key(draft, key, false) : 0;
		for (size_t j = 0; r == 0 && j < node_length(values); j++)
			r = check_value(draft, key, node_at(values, j), for_pods);
	}
	for (size_t i = 0; r == 0 && for_pods && i < node_length(interfaces); i++)
		r = check_key(
			draft,
			node_get(node_get(node_at(interfaces, i), "podRequest"), "annotation"),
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

int draft_warn_of_labels(const struct draft *draft)
{
	bool any_for_pods = false;
	int r = 0;

	for (size_t i = 0; r == 0 && i < draft->policy_count; i++) {
		const bool for_pods = admits_pods(&draft->config->policies[i]);

		any_for_pods |= for_pods;
		r = check_policy(draft, draft->policies[i], for_pods);
	}
	for (size_t i = 0; r == 0 && any_for_pods && i < node_length(draft->pod_labels); i++)
		r = check_key(draft, node_at(draft->pod_labels, i), false);
	return r;
}
