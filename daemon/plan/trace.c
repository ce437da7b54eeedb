/* SPDX-License-Identifier: Apache-2.0 */

#include "plan/problem.h"

/* Why a device was not chosen, from the farthest from being chosen to the closest. */
enum reason {
	REASON_OTHER_RAIL,
	REASON_DRIVER,
	REASON_UNAVAILABLE,
	REASON_HELD,
	REASON_WRONG_NODE,
	REASON_NO_SPEED,
	REASON_NO_BANDWIDTH,
	REASON_PLANNED,
	REASON_NOT_YET_FREE,
	REASON_REMOTE,
	REASON_FARTHER,
	REASON_OTHER_PF,
	REASON_SPARE,
	REASON_SUITABLE,
	REASON_COUNT,
};

static const char *const reason_texts[REASON_COUNT] = {
	[REASON_OTHER_RAIL] = "on another rail",
	[REASON_DRIVER] = "the driver of the PF lacks a setting",
	[REASON_UNAVAILABLE] = "unavailable",
	[REASON_HELD] = "held",
	[REASON_WRONG_NODE] = "on another NUMA node, which numa: require rules out",
	[REASON_NO_SPEED] = "minTxRate cannot be reserved, as the PF's link speed is unknown",
	[REASON_NO_BANDWIDTH] = "too little bandwidth is left on the PF",
	[REASON_PLANNED] = "chosen for another interface",
	[REASON_NOT_YET_FREE] = "the device or its bandwidth is not free yet",
	[REASON_REMOTE] = "on another NUMA node",
	[REASON_FARTHER] = "farther from the workload's GPUs",
	[REASON_OTHER_PF] = "placement put another PF first",
	[REASON_SPARE] = "as good, but not needed",
	[REASON_SUITABLE] = "suitable, but all interfaces are given or none",
};

static const char *name_of(const struct item *item)
{
	return item->iface->settings.name[0] ? item->iface->settings.name : "an interface";
}

/* As the item would find it with the rest of the plan in place. */
static uint32_t room_for(const struct item *item, const struct pf_capacity *pf, bool soon)
{
	struct pf_capacity without = *pf;

	if (pf->ifaces & item->self)
		without.planned_mbps -= item->rate_mbps;
	return pf_room_mbps(&without, soon);
}

static enum reason reason_for(const struct item *item, const struct device_group *group,
			      size_t index)
{
	const enum availability availability = group->members[index]->availability;
	const bool remote = !group_is_on(group, item->near_nodes);

	if (!item_fits_rail(item, group))
		return REASON_OTHER_RAIL;
	if (item->needs & group->lacks)
		return REASON_DRIVER;
	if (availability == CANDIDATE_UNAVAILABLE)
		return REASON_UNAVAILABLE;
	if (availability == CANDIDATE_TAKEN)
		return REASON_HELD;
	if (remote && item->iface->numa == NUMA_REQUIRE)
		return REASON_WRONG_NODE;
	if (index < group->planned)
		return REASON_PLANNED;
	if (item->rate_mbps > room_for(item, group->pf, true))
		return group->pf->speed_mbps ? REASON_NO_BANDWIDTH : REASON_NO_SPEED;
	if (!item->group)
		return REASON_SUITABLE;
	if (availability == CANDIDATE_SOON || item->rate_mbps > room_for(item, group->pf, false))
		return REASON_NOT_YET_FREE;
	if (remote && group_is_on(item->group, item->near_nodes))
		return REASON_REMOTE;
	if (item->iface->numa != NUMA_IGNORE && group->nearness < item->group->nearness)
		return REASON_FARTHER;
	return group->pf == item->group->pf ? REASON_SPARE : REASON_OTHER_PF;
}

static void list_device(struct listing *listing, enum reason reason,
			const struct device_group *group, const struct candidate *member)
{
	const char *id = member->hardware->id;

	if (reason == REASON_UNAVAILABLE && member->reason)
		listing_add(listing, "%s (%.256s)", id, member->reason);
	else if (reason == REASON_HELD && member->holder)
		listing_add(listing, "%s (%.256s)", id, member->holder);
	else if (reason == REASON_WRONG_NODE || reason == REASON_REMOTE)
		listing_add(listing, "%s (node %d)", id, group->numa_node);
	else if (reason == REASON_NO_BANDWIDTH)
		listing_add(listing, "%s (%u Mbit/s)", id, pf_room_mbps(group->pf, true));
	else
		listing_add(listing, "%s", id);
}

/* A device gets the closest reason that any of the identical items gives it. */
static void list_for_all(const struct problem *problem, uint64_t identical,
			 const struct device_group *group, size_t index,
			 struct listing listings[REASON_COUNT])
{
	enum reason best = REASON_OTHER_RAIL;

	FOR_EACH_ITEM(item, problem, identical) {
		const enum reason reason = reason_for(item, group, index);

		if (item->chosen == group->members[index])
			return;
		best = reason > best ? reason : best;
	}
	list_device(&listings[best], best, group, group->members[index]);
}

static void trace_others(const struct problem *problem, const struct item *item, struct strv *trace)
{
	struct listing listings[REASON_COUNT] = { 0 }, names = { 0 };

	FOR_EACH_ITEM(other, problem, item->identical)
		listing_add(&names, "%s", name_of(other));
	FOR_EACH_GROUP(group, item->pool)
		for (size_t i = 0; i < group->member_count; i++)
			list_for_all(problem, item->identical, group, i, listings);
	for (size_t i = REASON_COUNT; i-- > 0;)
		if (listings[i].count)
			trace_add(trace, "not chosen for %s: %s: %s", listing_text(&names).text,
				  listing_text(&listings[i]).text, reason_texts[i]);
}

static void trace_node(const struct item *item, struct strv *trace)
{
	const struct iface_request *iface = item->iface;
	const char *id = item->chosen->hardware->id;

	if (iface->numa == NUMA_IGNORE || (item->rail && iface->numa == NUMA_PREFER))
		return;
	if (item->group->nearness)
		trace_add(trace, "%s is near one of the workload's GPUs", id);
	if (!iface->numa_nodes) {
		if (item->group->numa_node >= 0 && item_leads(item, item->identical))
			trace_add(
				trace,
				"numa: prefer has no effect, as the workload's NUMA nodes are unknown%s%s",
				iface->numa_unknown ? ": " : "",
				iface->numa_unknown ? iface->numa_unknown : "");
	} else if (item->group->numa_node < 0) {
		trace_add(trace, "%s reports no NUMA node, so it counts as on every node", id);
	} else if (group_is_on(item->group, item->near_nodes)) {
		trace_add(trace, "%s is on NUMA node %d, as the workload is", id,
			  item->group->numa_node);
	} else {
		trace_add(trace, "%s is on NUMA node %d, as nothing suitable is free on %s", id,
			  item->group->numa_node, nodes_text(item->near_nodes).text);
	}
}

static void trace_choice(const struct item *item, struct strv *trace)
{
	static const char *const placements[] = {
		[PLACEMENT_SPREAD] = "spread",
		[PLACEMENT_PACK] = "pack",
		[PLACEMENT_ONE_PER_PF] = "onePerPf",
	};
	const struct candidate *chosen = item->chosen;
	const struct pf_capacity *pf = item->group->pf;
	const bool on_pf = chosen->hardware->is_vf && !chosen->share_of;

	trace_add(trace, "%s gets %s%s%s from pool \"%s\" (placement %s)%s", name_of(item),
		  chosen->hardware->id, on_pf ? " on PF " : "", on_pf ? pf->name : "", chosen->pool,
		  placements[item->iface->interface->placement],
		  chosen->availability == CANDIDATE_SOON ? ", once it is free" : "");
	if (item->rail)
		trace_add(trace, "%s is always on %s", name_of(item), item_rail_text(item).text);
	trace_node(item, trace);
	if (item->rate_mbps)
		trace_add(trace,
			  "%s reserves %u Mbit/s on %s%s; the workload leaves %u of %u there",
			  name_of(item), item->rate_mbps, pf->name,
			  item->rate_mbps > room_for(item, pf, false) ? ", once that is free" : "",
			  pf_room_mbps(pf, true), pf->speed_mbps);
}

void trace_problem(const struct problem *problem, struct strv *trace)
{
	for (size_t i = 0; i < problem->count; i++)
		if (problem->items[i].group)
			trace_choice(&problem->items[i], trace);
	for (size_t i = 0; i < problem->count; i++)
		if (item_leads(&problem->items[i], problem->items[i].identical))
			trace_others(problem, &problem->items[i], trace);
}
