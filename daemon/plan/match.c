/* SPDX-License-Identifier: Apache-2.0 */
#include "plan/match.h"

#include "base/array.h"
#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "plan/annotation.h"
#include "plan/format.h"
#include "plan/plan.h"
#include "vfplug.h"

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
	static const char *const verbs[] = {
		[LABEL_IN] = "be ",
		[LABEL_NOT_IN] = "not be ",
		[LABEL_EXISTS] = "exist",
		[LABEL_DOES_NOT_EXIST] = "not exist",
	};
	const char *quote = value ? "\"" : "";

	trace_add(trace, "policy \"%s\" does not match: label \"%s\" is %s%.256s%s; it must %s%s%s",
		  policy->name, requirement->key, quote, value ? value : "absent", quote,
		  verbs[requirement->op], requirement->values.count > 1 ? "one of " : "",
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

static int add_ifaces(struct plan *plan, const struct policy *policy,
		      const struct interface *interface, size_t count, struct error *error)
{
	if (count > VFPLUG_INTERFACES_MAX - plan->count)
		return error_set(
			error, -E2BIG,
			"policy \"%s\" brings the workload to %zu interfaces; the limit is %u",
			policy->name, plan->count + count, VFPLUG_INTERFACES_MAX);
	for (size_t i = 0; i < count; i++) {
		struct iface_request *iface = ARRAY_ADD(plan->ifaces, plan->count);

		if (!iface || settings_copy(&interface->settings, &iface->settings) < 0)
			return error_no_memory(error);
		iface->policy = policy;
		iface->interface = interface;
		iface->numa = interface->numa;
	}
	return 0;
}

static int add_requested(struct plan *plan, const struct policy *policy,
			 const struct interface *interface, const char *text, struct error *error)
{
	const struct pod_request *rules = &interface->request;
	CLEANUP(json_free) struct json *entries = NULL;
	const size_t first = plan->count;
	/* Each of the `rails` takes the one entry at its own place. */
	const size_t skipped = interface->own_rail ? interface->own_rail - 1 : 0;
	int r;

	r = annotation_parse(rules, text, &entries, error);
	if (r < 0)
		return error_prefix(error, r, "policy \"%s\" refuses annotation %s", policy->name,
				    rules->annotation);
	r = add_ifaces(plan, policy, interface,
		       interface->own_rail ? skipped < json_length(entries) : json_length(entries),
		       error);
	if (r < 0)
		return r;
	for (size_t i = 0; first + i < plan->count; i++) {
		r = annotation_apply(rules, json_at(entries, skipped + i),
				     &plan->ifaces[first + i].settings, error);
		if (r < 0)
			return error_prefix(error, r,
					    "policy \"%s\" refuses annotation %s, entry %zu",
					    policy->name, rules->annotation, skipped + i + 1);
	}
	return 0;
}

static int add_interface(struct plan *plan, const struct policy *policy,
			 const struct interface *interface, const struct subject *subject,
			 struct strv *trace, struct error *error)
{
	const char *annotation = interface->request.annotation;
	const char *text = annotation && subject->annotations
				   ? labels_get(subject->annotations, annotation)
				   : NULL;
	const size_t first = plan->count;
	const int r = text ? add_requested(plan, policy, interface, text, error)
			   : add_ifaces(plan, policy, interface, interface->count, error);
	char rail[32] = "";

	if (r < 0)
		return r;
	if (interface->own_rail)
		TEXT_FORMAT(rail, "rail %u of ", interface->own_rail);
	trace_add(trace, "policy \"%s\" gives %zu from %spool \"%s\"%s%s", policy->name,
		  plan->count - first, rail, interface->pool,
		  text ? ", as asked in annotation " : "", text ? annotation : "");
	return 0;
}

int plan_match(const struct config *config, const struct subject *subject, struct strv *trace,
	       struct plan *ret, struct error *error)
{
	CLEANUP(plan_clear) struct plan plan = { 0 };

	if (config->policy_count == 0)
		trace_add(trace, "the configuration has no policies");
	for (size_t i = 0; i < config->policy_count; i++) {
		const struct policy *policy = &config->policies[i];

		if (!match_policy(policy, subject, trace))
			continue;
		for (size_t j = 0; j < policy->interface_count; j++) {
			const int r = add_interface(&plan, policy, &policy->interfaces[j], subject,
						    trace, error);

			if (r < 0)
				return r;
		}
	}
	for (size_t i = 0; i < plan.count; i++) {
		plan.ifaces[i].pool = config_pool(config, plan.ifaces[i].interface->pool);
		plan.ifaces[i].numa_nodes = subject->numa_nodes;
		plan.ifaces[i].numa_unknown = subject->numa_unknown;
	}
	*ret = TAKE_STRUCT(plan);
	return 0;
}

void plan_clear(struct plan *plan)
{
	for (size_t i = 0; i < plan->count; i++)
		settings_clear(&plan->ifaces[i].settings);
	free(plan->ifaces);
	*plan = (struct plan){ 0 };
}
