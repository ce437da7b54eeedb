/* SPDX-License-Identifier: Apache-2.0 */
#include "base/error.h"
#include "base/json.h"
#include "plan/conflict.h"
#include "plan/match.h"
#include "plan/plan.h"

/* A plan can be empty or refused although a policy matches. */
static bool any_policy_matches(const struct config *config, const struct subject *subject)
{
	for (size_t i = 0; i < config->policy_count; i++)
		if (match_policy(&config->policies[i], subject, NULL))
			return true;
	return false;
}

static void add_interfaces(const struct plan *plan, const struct candidate *candidates,
			   struct json *array)
{
	for (uint32_t i = 0, first = 0; i < plan->count; i++) {
		const struct iface_request *iface = &plan->ifaces[i];
		struct json *item = json_add_object(array, NULL);

		json_add_text(item, "name", iface->settings.name);
		if (iface->settings.bond.leg)
			json_add_text(item, "bond", iface->settings.bond.name);
		json_add_text(item, "policy", iface->policy->name);
		json_add_text(item, "pool", iface->interface->pool);
		if (iface->interface != plan->ifaces[first].interface)
			first = i;
		if (interface_rail(iface->interface, i - first))
			json_add_u64(item, "rail", interface_rail(iface->interface, i - first));
		if (iface->interface->own_rail)
			json_add_text(item, "network", iface->settings.network);
		if (candidates)
			json_add_text(item, "device", candidates[iface->candidate].hardware->id);
	}
}

int plan_explain(const struct config *config, const struct subject *subject,
		 const struct candidate *candidates, size_t count, struct json *result)
{
	CLEANUP(strv_clear) struct strv trace = { 0 };
	CLEANUP(plan_clear) struct plan plan = { 0 };
	struct error error;
	int r;

	r = plan_match(config, subject, &trace, &plan, &error);
	match_trace_unserved(config, subject, &trace);
	if (r == 0)
		r = plan_name(&plan, NULL, &error);
	if (r == 0)
		r = candidates ? plan_choose(&plan, candidates, count, &trace, &error)
			       : plan_check_nodes(&plan, &error) ?: conflict_check(&plan, NULL, 0, &error);
	if (r == -ENOMEM)
		return r;

	json_add_bool(result, "matched", any_policy_matches(config, subject));
	json_add_bool(result, "satisfiable", r == 0);
	if (r < 0)
		json_add_text(result, "reason", error.message);
	json_add_strv(result, "reasons", &trace);
	add_interfaces(&plan, r == 0 ? candidates : NULL, json_add_array(result, "interfaces"));
	return 0;
}
