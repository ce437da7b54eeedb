/* SPDX-License-Identifier: Apache-2.0 */
#include "base/error.h"
#include "base/text.h"
#include "plan/conflict.h"
#include "plan/problem.h"
#include "plan/search.h"

int plan_check_nodes(const struct plan *plan, struct error *error)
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

static bool any_prefers_nodes(const struct problem *problem, uint64_t ifaces)
{
	FOR_EACH_ITEM(item, problem, ifaces)
		if (item->iface->numa == NUMA_PREFER && item->near_nodes != EVERY_NODE)
			return true;
	return false;
}

/* Preferences can lead the search far astray, and any placement is better than none. */
static enum search_result attempt(struct problem *problem, uint64_t ifaces, struct rules rules)
{
	const enum search_result result = search_place(problem, ifaces, &rules);

	rules.plain = true;
	return result == SEARCH_GAVE_UP ? search_place(problem, ifaces, &rules) : result;
}

/* A release can take without end, so a free device on another NUMA node goes before a wait. */
static int place_rivals(struct problem *problem, uint64_t ifaces, struct error *error)
{
	enum search_result result = SEARCH_IMPOSSIBLE;

	if (any_prefers_nodes(problem, ifaces))
		result = attempt(problem, ifaces, (struct rules){ .local = true });
	if (result != SEARCH_PLACED)
		result = attempt(problem, ifaces, (struct rules){ 0 });
	if (result != SEARCH_PLACED)
		result = attempt(problem, ifaces, (struct rules){ .soon = true });
	if (result == SEARCH_GAVE_UP)
		return failure_describe_limit(problem, ifaces, error);
	return result == SEARCH_PLACED ? 0 : failure_describe(problem, ifaces, error);
}

/* In one pool the rails see to this. Two pools are placed each by itself. */
static int check_bonds(const struct problem *problem, struct error *error)
{
	for (size_t i = 1; i < problem->count; i++) {
		const struct item *second = &problem->items[i], *first = second - 1;
		const struct hardware *hardware = second->chosen->hardware;

		if (second->iface->settings.bond.leg == BOND_SECOND_LEG && hardware->is_vf &&
		    text_equal(hardware->pf_pci, first->chosen->hardware->pf_pci))
			return error_set(
				error, -EOPNOTSUPP,
				"both legs of the bond of policy \"%s\" would be on the PF %s; pools \"%s\" and \"%s\" must have no PF in common",
				second->iface->policy->name, hardware->pf_name,
				first->iface->interface->pool, second->iface->interface->pool);
	}
	return 0;
}

int plan_choose(struct plan *plan, const struct candidate *candidates, size_t count,
		struct strv *trace, struct error *error)
{
	CLEANUP(capacity_clear) struct capacity capacity = { 0 };
	struct problem problem;
	int r = plan_check_nodes(plan, error);

	if (r == 0)
		r = conflict_check(plan, candidates, count, error);
	if (r < 0)
		return r;
	if (capacity_gather(candidates, count, &capacity) < 0)
		return error_no_memory(error);
	problem_gather(plan, &capacity, &problem);
	for (size_t i = 0; r == 0 && i < problem.count; i++)
		r = failure_check_drivers(&problem.items[i], error);
	for (size_t i = 0; r == 0 && i < problem.count; i++)
		if (!problem.items[i].group)
			r = place_rivals(&problem, problem_rivals(&problem, &problem.items[i]),
					 error);
	if (r == 0)
		r = check_bonds(&problem, error);
	if (r < 0) {
		capacity_reset(&capacity);
		problem_gather(plan, &capacity, &problem);
	}
	if (trace)
		trace_problem(&problem, trace);
	if (r < 0)
		return r;

	for (size_t i = 0; i < problem.count; i++)
		plan->ifaces[i].candidate = (size_t)(problem.items[i].chosen - candidates);
	return 0;
}
