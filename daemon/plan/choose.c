/* SPDX-License-Identifier: Apache-2.0 */
#include "base/error.h"
#include "plan/conflict.h"
#include "plan/failure.h"
#include "plan/problem.h"
#include "plan/search.h"
#include "plan/trace.h"

static int check_nodes_known(const struct plan *plan, struct error *error)
{
	for (size_t i = 0; i < plan->count; i++) {
		const struct iface_request *iface = &plan->ifaces[i];

		if (iface->numa == NUMA_REQUIRE && !iface->numa_nodes)
			return error_set(
				error, -ENODATA,
				"policy \"%s\" has numa: require, but the workload's NUMA nodes are unknown%s%s",
				iface->policy->name, iface->numa_unknown ? ": " : "",
				iface->numa_unknown ? iface->numa_unknown : "");
	}
	return 0;
}

static bool any_prefers_nodes(const struct demand *demand, uint64_t ifaces)
{
	for (size_t i = 0; i < demand->count; i++) {
		const struct need *need = &demand->needs[i];

		if ((ifaces & need->self) && need->iface->numa == NUMA_PREFER &&
		    need->near_nodes != EVERY_NODE)
			return true;
	}
	return false;
}

/* Preferences can lead the search far astray, and any placement is better than none. */
static enum search_result attempt(struct demand *demand, uint64_t ifaces, struct rules rules)
{
	const enum search_result result = search_place(demand, ifaces, &rules);

	rules.plain = true;
	return result == SEARCH_GAVE_UP ? search_place(demand, ifaces, &rules) : result;
}

/* A release can take without end, so a free device on another NUMA node goes before a wait. */
static int place_rivals(struct demand *demand, uint64_t ifaces, struct error *error)
{
	enum search_result result = SEARCH_IMPOSSIBLE;

	if (any_prefers_nodes(demand, ifaces))
		result = attempt(demand, ifaces, (struct rules){ .local = true });
	if (result != SEARCH_PLACED)
		result = attempt(demand, ifaces, (struct rules){ 0 });
	if (result != SEARCH_PLACED)
		result = attempt(demand, ifaces, (struct rules){ .soon = true });
	if (result == SEARCH_GAVE_UP)
		return cause_of_giving_up(demand, ifaces, error);
	return result == SEARCH_PLACED ? 0 : cause_of_refusal(demand, ifaces, error);
}

int plan_choose(struct plan *plan, const struct candidate *candidates, size_t count,
		struct strv *trace, struct error *error)
{
	CLEANUP(stock_clear) struct stock stock = { 0 };
	struct demand demand;
	int r = check_nodes_known(plan, error);

	if (r == 0)
		r = conflict_check(plan, candidates, count, error);
	if (r < 0)
		return r;
	if (stock_gather(candidates, count, &stock) < 0)
		return error_no_memory(error);
	demand_gather(plan, &stock, &demand);
	for (size_t i = 0; r == 0 && i < demand.count; i++)
		if (!demand.needs[i].shelf)
			r = place_rivals(&demand, demand_rivals(&demand, &demand.needs[i]), error);
	if (r < 0) {
		stock_refill(&stock);
		demand_gather(plan, &stock, &demand);
	}
	if (trace)
		verdict_trace(&demand, trace);
	if (r < 0)
		return r;

	for (size_t i = 0; i < demand.count; i++)
		plan->ifaces[i].candidate = (size_t)(demand.needs[i].chosen - candidates);
	return 0;
}
