/* SPDX-License-Identifier: Apache-2.0 */
#include "plan/plan.h"

#include "base/array.h"
#include "base/error.h"
#include "base/json.h"
#include "plan/annotation.h"
#include "plan/format.h"
#include "plan/match.h"
#include "vfplug.h"

static int add_wants(struct plan *plan, const struct policy *policy,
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
	int r;

	r = pod_request_parse(rules, text, &entries, error);
	if (r < 0)
		return error_prefix(error, r, "policy \"%s\" refuses annotation %s", policy->name,
				    rules->annotation);
	r = add_wants(plan, policy, interface, json_length(entries), error);
	if (r < 0)
		return r;
	for (size_t i = 0; first + i < plan->count; i++) {
		r = pod_request_apply(rules, json_at(entries, i), &plan->ifaces[first + i].settings,
				      error);
		if (r < 0)
			return error_prefix(error, r,
					    "policy \"%s\" refuses annotation %s, entry %zu",
					    policy->name, rules->annotation, i + 1);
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
			   : add_wants(plan, policy, interface, interface->count, error);

	if (r < 0)
		return r;
	trace_add(trace, "policy \"%s\" gives %zu from pool \"%s\"%s%s", policy->name,
		  plan->count - first, interface->pool, text ? ", as asked in annotation " : "",
		  text ? annotation : "");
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
		plan.ifaces[i].numa_nodes = subject->numa_nodes;
		plan.ifaces[i].numa_unknown = subject->numa_unknown;
	}
	*ret = plan;
	plan = (struct plan){ 0 };
	return 0;
}

void plan_clear(struct plan *plan)
{
	for (size_t i = 0; i < plan->count; i++)
		settings_clear(&plan->ifaces[i].settings);
	free(plan->ifaces);
	*plan = (struct plan){ 0 };
}
