/* SPDX-License-Identifier: Apache-2.0 */
#include "plan/trace.h"

#include "plan/problem.h"

/* From the farthest from being chosen to the closest. */
enum verdict {
	VERDICT_UNAVAILABLE,
	VERDICT_HELD,
	VERDICT_WRONG_NODE,
	VERDICT_NO_SPEED,
	VERDICT_NO_BANDWIDTH,
	VERDICT_PLANNED,
	VERDICT_NOT_YET_FREE,
	VERDICT_REMOTE,
	VERDICT_FARTHER,
	VERDICT_OTHER_PF,
	VERDICT_SPARE,
	VERDICT_SUITABLE,
	VERDICT_COUNT,
};

static const char *const verdict_texts[VERDICT_COUNT] = {
	[VERDICT_UNAVAILABLE] = "unavailable",
	[VERDICT_HELD] = "held",
	[VERDICT_WRONG_NODE] = "on another NUMA node, which numa: require rules out",
	[VERDICT_NO_SPEED] = "minTxRate cannot be reserved, as the PF's link speed is unknown",
	[VERDICT_NO_BANDWIDTH] = "too little bandwidth is left on the PF",
	[VERDICT_PLANNED] = "chosen for another interface",
	[VERDICT_NOT_YET_FREE] = "the device or its bandwidth is not free yet",
	[VERDICT_REMOTE] = "on another NUMA node",
	[VERDICT_FARTHER] = "farther from the workload's GPUs",
	[VERDICT_OTHER_PF] = "placement put another PF first",
	[VERDICT_SPARE] = "as good, but not needed",
	[VERDICT_SUITABLE] = "suitable, but all interfaces are given or none",
};

static const char *name_of(const struct need *need)
{
	return need->iface->settings.name[0] ? need->iface->settings.name : "an interface";
}

/* As the want would find it with the rest of the plan in place. */
static uint32_t room_for(const struct need *need, const struct port *port, bool soon)
{
	struct port without = *port;

	if (port->ifaces & need->self)
		without.planned_mbps -= need->rate_mbps;
	return port_room_mbps(&without, soon);
}

static enum verdict judge(const struct need *need, const struct shelf *shelf, size_t index)
{
	const enum availability availability = shelf->members[index]->availability;
	const bool remote = !shelf_is_on(shelf, need->near_nodes);

	if (availability == CANDIDATE_UNAVAILABLE)
		return VERDICT_UNAVAILABLE;
	if (availability == CANDIDATE_TAKEN)
		return VERDICT_HELD;
	if (remote && need->iface->numa == NUMA_REQUIRE)
		return VERDICT_WRONG_NODE;
	if (index < shelf->planned)
		return VERDICT_PLANNED;
	if (need->rate_mbps > room_for(need, shelf->port, true))
		return shelf->port->speed_mbps ? VERDICT_NO_BANDWIDTH : VERDICT_NO_SPEED;
	if (!need->shelf)
		return VERDICT_SUITABLE;
	if (availability == CANDIDATE_SOON || need->rate_mbps > room_for(need, shelf->port, false))
		return VERDICT_NOT_YET_FREE;
	if (remote && shelf_is_on(need->shelf, need->near_nodes))
		return VERDICT_REMOTE;
	if (need->iface->numa != NUMA_IGNORE && shelf->nearness < need->shelf->nearness)
		return VERDICT_FARTHER;
	return shelf->port == need->shelf->port ? VERDICT_SPARE : VERDICT_OTHER_PF;
}

static void list_device(struct listing *listing, enum verdict verdict, const struct shelf *shelf,
			const struct candidate *member)
{
	const char *id = member->hardware->id;

	if (verdict == VERDICT_UNAVAILABLE && member->reason)
		listing_add(listing, "%s (%.256s)", id, member->reason);
	else if (verdict == VERDICT_HELD && member->holder)
		listing_add(listing, "%s (%.256s)", id, member->holder);
	else if (verdict == VERDICT_WRONG_NODE || verdict == VERDICT_REMOTE)
		listing_add(listing, "%s (node %d)", id, shelf->numa_node);
	else if (verdict == VERDICT_NO_BANDWIDTH)
		listing_add(listing, "%s (%u Mbit/s)", id, port_room_mbps(shelf->port, true));
	else
		listing_add(listing, "%s", id);
}

/* A device has the best verdict that any of the twins gives it. */
static void judge_for_all(const struct need *const *twins, size_t count, const struct shelf *shelf,
			  size_t index, struct listing listings[VERDICT_COUNT])
{
	enum verdict best = VERDICT_UNAVAILABLE;

	for (size_t i = 0; i < count; i++) {
		const enum verdict verdict = judge(twins[i], shelf, index);

		if (twins[i]->chosen == shelf->members[index])
			return;
		best = verdict > best ? verdict : best;
	}
	list_device(&listings[best], best, shelf, shelf->members[index]);
}

static void trace_others(const struct demand *demand, const struct need *need, struct strv *trace)
{
	struct listing listings[VERDICT_COUNT] = { 0 }, names = { 0 };
	const struct need *twins[VFPLUG_INTERFACES_MAX];
	size_t count = 0;

	for (size_t i = 0; i < demand->count; i++)
		if (need->twins & demand->needs[i].self) {
			twins[count++] = &demand->needs[i];
			listing_add(&names, "%s", name_of(&demand->needs[i]));
		}
	for (size_t i = 0; i < need->rack.count; i++)
		for (size_t j = 0; j < need->rack.shelves[i].member_count; j++)
			judge_for_all(twins, count, &need->rack.shelves[i], j, listings);
	for (size_t i = VERDICT_COUNT; i-- > 0;)
		if (listings[i].count)
			trace_add(trace, "not chosen for %s: %s: %s", listing_text(&names).text,
				  listing_text(&listings[i]).text, verdict_texts[i]);
}

static void trace_node(const struct need *need, struct strv *trace)
{
	const struct iface_request *iface = need->iface;
	const char *id = need->chosen->hardware->id;

	if (iface->numa == NUMA_IGNORE)
		return;
	if (need->shelf->nearness)
		trace_add(trace, "%s is near one of the workload's GPUs", id);
	if (!iface->numa_nodes) {
		if (need->shelf->numa_node >= 0 && need_leads(need, need->twins))
			trace_add(
				trace,
				"numa: prefer has no effect, as the workload's NUMA nodes are unknown%s%s",
				iface->numa_unknown ? ": " : "",
				iface->numa_unknown ? iface->numa_unknown : "");
	} else if (need->shelf->numa_node < 0) {
		trace_add(trace, "%s reports no NUMA node, so it counts as on every node", id);
	} else if (shelf_is_on(need->shelf, need->near_nodes)) {
		trace_add(trace, "%s is on NUMA node %d, as the workload is", id,
			  need->shelf->numa_node);
	} else {
		trace_add(trace, "%s is on NUMA node %d, as nothing suitable is free on %s", id,
			  need->shelf->numa_node, nodes_text(need->near_nodes).text);
	}
}

static void trace_choice(const struct need *need, struct strv *trace)
{
	static const char *const placements[] = {
		[PLACEMENT_SPREAD] = "spread",
		[PLACEMENT_PACK] = "pack",
		[PLACEMENT_ONE_PER_PF] = "onePerPf",
	};
	const struct candidate *chosen = need->chosen;
	const struct port *port = need->shelf->port;
	const bool on_pf = chosen->hardware->is_vf && !chosen->share_of;

	trace_add(trace, "%s gets %s%s%s from pool \"%s\" (placement %s)%s", name_of(need),
		  chosen->hardware->id, on_pf ? " on PF " : "", on_pf ? port->name : "",
		  chosen->pool, placements[need->iface->interface->placement],
		  chosen->availability == CANDIDATE_SOON ? ", once it is free" : "");
	trace_node(need, trace);
	if (need->rate_mbps)
		trace_add(
			trace, "%s reserves %u Mbit/s on %s%s; the workload leaves %u of %u there",
			name_of(need), need->rate_mbps, port->name,
			need->rate_mbps > room_for(need, port, false) ? ", once that is free" : "",
			port_room_mbps(port, true), port->speed_mbps);
}

void verdict_trace(const struct demand *demand, struct strv *trace)
{
	for (size_t i = 0; i < demand->count; i++)
		if (demand->needs[i].shelf)
			trace_choice(&demand->needs[i], trace);
	for (size_t i = 0; i < demand->count; i++)
		if (need_leads(&demand->needs[i], demand->needs[i].twins))
			trace_others(demand, &demand->needs[i], trace);
}
