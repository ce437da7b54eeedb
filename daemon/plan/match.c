/* SPDX-License-Identifier: Apache-2.0 */
#include "plan/match.h"

#include <errno.h>

#include "plan/format.h"
#include "plan/plan.h"

static bool requirement_holds(const struct requirement *requirement, const char *value)
{
	const bool listed = value && strv_contains(&requirement->values, value);

	switch (requirement->op) {
	case LABEL_IN:
		return listed;
	case LABEL_NOT_IN:
		return !listed;
	case LABEL_EXISTS:
		return value;
	case LABEL_DOES_NOT_EXIST:
		return !value;
	}
	return false;
}

static struct listing_text quoted(const struct strv *values)
{
	struct listing listing = { 0 };

	for (size_t i = 0; i < values->count; i++)
		listing_add(&listing, "\"%s\"", values->items[i]);
	return listing_text(&listing);
}

static void trace_mismatch(struct strv *trace, const struct policy *policy,
			   const struct requirement *requirement, const char *value)
{
	static const char *const demands[] = {
		[LABEL_IN] = "be ",
		[LABEL_NOT_IN] = "not be ",
		[LABEL_EXISTS] = "exist",
		[LABEL_DOES_NOT_EXIST] = "not exist",
	};
	const char *quote = value ? "\"" : "";

	trace_add(trace, "policy \"%s\" does not match: label \"%s\" is %s%.256s%s; it must %s%s%s",
		  policy->name, requirement->key, quote, value ? value : "absent", quote,
		  demands[requirement->op], requirement->values.count > 1 ? "one of " : "",
		  quoted(&requirement->values).text);
}

bool match_policy(const struct policy *policy, const struct subject *subject, struct strv *trace)
{
	if (!strv_matches(&policy->namespaces, subject->namespace)) {
		if (trace)
			trace_add(
				trace,
				"policy \"%s\" does not match: namespace \"%.256s\" is not among %s",
				policy->name, subject->namespace, quoted(&policy->namespaces).text);
		return false;
	}
	for (size_t i = 0; i < policy->requirement_count; i++) {
		const struct requirement *requirement = &policy->requirements[i];
		const char *value =
			subject->labels ? labels_get(subject->labels, requirement->key) : NULL;

		if (requirement_holds(requirement, value))
			continue;
		if (trace)
			trace_mismatch(trace, policy, requirement, value);
		return false;
	}
	trace_add(trace, "policy \"%s\" matches", policy->name);
	return true;
}

int plan_required_keys(const struct config *config, struct strv *keys)
{
	for (size_t i = 0; i < config->policy_count; i++) {
		const struct policy *policy = &config->policies[i];

		for (size_t j = 0; j < policy->requirement_count; j++) {
			const struct requirement *requirement = &policy->requirements[j];

			if (requirement_holds(requirement, NULL) ||
			    strv_contains(keys, requirement->key))
				continue;
			if (strv_add(keys, requirement->key) < 0)
				return -ENOMEM;
		}
	}
	return 0;
}

bool plan_admits(const struct config *config, const char *namespace)
{
	for (size_t i = 0; i < config->policy_count; i++)
		if (strv_matches(&config->policies[i].namespaces, namespace))
			return true;
	return false;
}
