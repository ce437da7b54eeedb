/* SPDX-License-Identifier: Apache-2.0 */
#include "plan/problem.h"

#include <assert.h>

#include "base/text.h"

static_assert(VFPLUG_INTERFACES_MAX <= 64, "a set of wants is a uint64_t");

static bool has_shares(const struct rack *rack)
{
	for (size_t i = 0; i < rack->count; i++)
		if (rack->shelves[i].shares)
			return true;
	return false;
}

static struct need need_of(const struct iface_request *iface, size_t index, const struct rack *rack)
{
	const struct vf_settings *vf = &iface->settings.vf;
	const bool has_nodes = iface->numa != NUMA_IGNORE && iface->numa_nodes;

	return (struct need){
		.iface = iface,
		.rack = *rack,
		.rate_mbps = vf->present[VF_MIN_TX_RATE] ? vf->value[VF_MIN_TX_RATE] : 0,
		.distinct = iface->interface->placement == PLACEMENT_ONE_PER_PF || has_shares(rack),
		.near_nodes = has_nodes ? iface->numa_nodes : EVERY_NODE,
		.self = UINT64_C(1) << index,
	};
}

static void relate(struct need *need, const struct need *other)
{
	if (text_equal(need->iface->interface->pool, other->iface->interface->pool))
		need->pool |= other->self;
	if (need->iface->interface != other->iface->interface)
		return;
	need->group |= other->self;
	if (need->rate_mbps == other->rate_mbps && need->near_nodes == other->near_nodes &&
	    need->iface->numa == other->iface->numa)
		need->twins |= other->self;
}

void demand_gather(const struct plan *plan, const struct stock *stock, struct demand *ret)
{
	struct rack rack = { 0 };

	assert(plan->count <= ARRAY_SIZE(ret->needs));
	ret->count = plan->count;
	for (size_t i = 0; i < plan->count; i++) {
		const struct iface_request *iface = &plan->ifaces[i];

		if (i == 0 || iface->interface != plan->ifaces[i - 1].interface)
			rack = stock_rack(stock, iface->interface->pool);
		ret->needs[i] = need_of(iface, i, &rack);
	}
	for (size_t i = 0; i < plan->count; i++)
		for (size_t j = 0; j < plan->count; j++)
			relate(&ret->needs[i], &ret->needs[j]);
}

/* Pools have no device in common, so only a PF's bandwidth can tie two together. */
uint64_t demand_rivals(const struct demand *demand, const struct need *need)
{
	uint64_t booking = 0;

	for (size_t i = 0; i < demand->count; i++)
		if (demand->needs[i].rate_mbps)
			booking |= demand->needs[i].pool;
	return booking & need->self ? booking : need->pool;
}

bool need_leads(const struct need *need, uint64_t set)
{
	return !(set & (need->self - 1));
}

uint64_t need_nodes(const struct need *need, const struct rules *rules)
{
	const bool binding = rules->local || need->iface->numa == NUMA_REQUIRE;

	return binding && !rules->any_node ? need->near_nodes : EVERY_NODE;
}

uint32_t need_rate_mbps(const struct need *need, const struct rules *rules)
{
	return rules->any_rate ? 0 : need->rate_mbps;
}

size_t need_capacity(const struct need *need, const struct shelf *shelf, const struct rules *rules)
{
	const uint32_t rate_mbps = need_rate_mbps(need, rules);
	const size_t left = shelf_left(shelf, rules->soon);
	const size_t fitting =
		rate_mbps ? port_room_mbps(shelf->port, rules->soon) / rate_mbps : left;

	if (!shelf_is_on(shelf, need_nodes(need, rules)))
		return 0;
	return fitting < left ? fitting : left;
}

bool shelf_is_on(const struct shelf *shelf, uint64_t nodes)
{
	return nodes == EVERY_NODE || shelf->numa_node < 0 ||
	       (shelf->numa_node < NUMA_NODES_MAX && (nodes >> shelf->numa_node & 1));
}

size_t set_size(uint64_t set)
{
	return (size_t)__builtin_popcountll(set);
}

struct listing_text nodes_text(uint64_t nodes)
{
	struct listing listing = { 0 };
	struct listing_text result;

	for (unsigned int node = 0; node < NUMA_NODES_MAX; node++)
		if (nodes >> node & 1)
			listing_add(&listing, "%u", node);
	TEXT_FORMAT(result.text, "NUMA node%s %s", listing.count == 1 ? "" : "s",
		    listing_text(&listing).text);
	return result;
}
