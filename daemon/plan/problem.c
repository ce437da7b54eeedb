/* SPDX-License-Identifier: Apache-2.0 */
#include "plan/problem.h"

#include <assert.h>

#include "base/text.h"
#include "plan/select.h"

static_assert(VFPLUG_INTERFACES_MAX <= 64, "a set of items is a uint64_t");

static bool has_shares(const struct pool_capacity *pool)
{
	FOR_EACH_GROUP(group, *pool)
		if (group->shares)
			return true;
	return false;
}

static unsigned lacks_in(const struct pool_capacity *pool)
{
	unsigned lacks = 0;

	FOR_EACH_GROUP(group, *pool)
		lacks |= group->lacks;
	return lacks;
}

static struct item item_of(const struct iface_request *iface, size_t index,
			   const struct pool_capacity *pool)
{
	const bool has_nodes = iface->numa != NUMA_IGNORE && iface->numa_nodes;

	return (struct item){
		.iface = iface,
		.pool = *pool,
		.rate_mbps = settings_vf(&iface->settings, VF_MIN_TX_RATE),
		.needs = select_needs(iface->pool, &iface->settings) & lacks_in(pool),
		.distinct = iface->interface->placement == PLACEMENT_ONE_PER_PF || has_shares(pool),
		.near_nodes = has_nodes ? iface->numa_nodes : EVERY_NODE,
		.self = UINT64_C(1) << index,
	};
}

static void relate(struct item *item, const struct item *other)
{
	if (text_equal(item->iface->interface->pool, other->iface->interface->pool))
		item->same_pool |= other->self;
	if (item->iface->interface != other->iface->interface)
		return;
	item->siblings |= other->self;
	if (item->rate_mbps == other->rate_mbps && item->near_nodes == other->near_nodes &&
	    item->rail == other->rail && item->needs == other->needs &&
	    item->iface->numa == other->iface->numa && item->iface->pin == other->iface->pin)
		item->identical |= other->self;
}

void problem_gather(const struct plan *plan, const struct capacity *capacity, struct problem *ret)
{
	struct pool_capacity pool = { 0 };
	size_t first = 0;

	assert(plan->count <= ARRAY_SIZE(ret->items));
	ret->count = plan->count;
	for (size_t i = 0; i < plan->count; i++) {
		const struct iface_request *iface = &plan->ifaces[i];

		if (i == 0 || iface->interface != plan->ifaces[i - 1].interface) {
			pool = capacity_of_pool(capacity, iface->interface->pool);
			first = i;
		}
		ret->items[i] = item_of(iface, i, &pool);
		ret->items[i].rail = interface_rail(iface->interface, (uint32_t)(i - first));
	}
	for (size_t i = 0; i < plan->count; i++)
		for (size_t j = 0; j < plan->count; j++)
			relate(&ret->items[i], &ret->items[j]);
}

/* Pools have no device in common, so only a PF's bandwidth can tie two together. */
uint64_t problem_rivals(const struct problem *problem, const struct item *item)
{
	uint64_t booking = 0;

	for (size_t i = 0; i < problem->count; i++)
		if (problem->items[i].rate_mbps)
			booking |= problem->items[i].same_pool;
	return booking & item->self ? booking : item->same_pool;
}

bool item_leads(const struct item *item, uint64_t set)
{
	return !(set & (item->self - 1));
}

uint64_t item_nodes(const struct item *item, const struct rules *rules)
{
	const bool binding = rules->local || item->iface->numa == NUMA_REQUIRE;

	return binding && !rules->any_node ? item->near_nodes : EVERY_NODE;
}

uint32_t item_rate_mbps(const struct item *item, const struct rules *rules)
{
	return rules->any_rate ? 0 : item->rate_mbps;
}

size_t item_room(const struct item *item, const struct device_group *group,
		 const struct rules *rules)
{
	const uint32_t rate_mbps = item_rate_mbps(item, rules);
	const size_t left = group_left(group, rules->soon);
	const size_t fitting = rate_mbps ? pf_room_mbps(group->pf, rules->soon) / rate_mbps : left;

	if (!item_fits_rail(item, group) || (item->iface->pin && item->iface->pin != group->pin) ||
	    (item->needs & group->lacks) || !group_is_on(group, item_nodes(item, rules)))
		return 0;
	return fitting < left ? fitting : left;
}

bool item_fits_rail(const struct item *item, const struct device_group *group)
{
	return !item->rail || item->rail == group->rail;
}

struct listing_text item_rail_text(const struct item *item)
{
	const struct pool *pool = item->iface->pool;
	const char *name =
		pool && item->rail <= pool->rails.count ? pool->rails.items[item->rail - 1] : NULL;
	struct listing_text result;

	FOR_EACH_GROUP(group, item->pool)
		if (!name && group->rail == item->rail)
			name = group->pf->name;
	TEXT_FORMAT(result.text, "rail %u%s%s%s", item->rail, name ? " (" : "", name ?: "",
		    name ? ")" : "");
	return result;
}

bool group_is_on(const struct device_group *group, uint64_t nodes)
{
	return nodes == EVERY_NODE || group->numa_node < 0 ||
	       (group->numa_node < NUMA_NODES_MAX && (nodes >> group->numa_node & 1));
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
