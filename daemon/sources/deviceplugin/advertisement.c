/* SPDX-License-Identifier: Apache-2.0 */
#include "sources/deviceplugin/advertisement.h"

#include <sys/param.h>

#include "base/array.h"
#include "base/text.h"
#include "plan/bandwidth.h"
#include "sources/deviceplugin/rail_limit.h"

/* One resource by zone, in slots or Mbit/s at first, and then in units. */
struct zone_counts {
	uint64_t capacity[ZONE_COUNT];
	uint64_t spare[ZONE_COUNT]; /* for pods that are yet to come */
	uint64_t backed[ZONE_COUNT]; /* held, with something behind them */
	uint64_t held; /* in all zones */
	struct rail_amounts rails; /* what is spare, by rail; never in units */
};

static void count_slots(const struct usage *usage, const struct pool *pool,
			struct zone_counts *counts)
{
	for (size_t i = 0; i < usage->count; i++) {
		const struct device_usage *device = &usage->devices[i];

		counts->capacity[device->zone] += device->pool == pool;
		counts->spare[device->zone] += device->pool == pool && usage_is_open(device);
		if (device->pool == pool && device->rail)
			counts->rails.of[device->rail - 1] += usage_is_open(device);
	}
}

/* One pool on one PF. */
struct pool_part {
	bool present;
	uint64_t used_mbps;
	uint32_t zone;
	uint32_t rail;
	bool alive;
};

static void count_pf(const struct usage *usage, const struct pf_capacity *pf,
		     struct pool_part *parts, struct zone_counts *all_counts)
{
	const size_t pool_count = usage->config->pool_count;
	uint64_t headroom_mbps = pf_room_mbps(pf, true);

	memset(parts, 0, pool_count * sizeof(*parts));
	for (size_t i = 0; i < usage->count; i++) {
		const struct device_usage *device = &usage->devices[i];
		struct pool_part *part;

		if (device->pf != pf || !device->pool)
			continue;
		part = &parts[device->pool - usage->config->pools];
		part->present = true;
		part->zone = device->zone;
		part->rail = device->rail;
		part->alive |= usage_is_alive(device);
		part->used_mbps += device->booked_mbps + device->pending_mbps;
	}
	for (size_t i = 0; i < pool_count; i++) {
		const struct pool_part *part = &parts[i];
		struct zone_counts *counts =
			&all_counts[i * RESOURCE_KIND_COUNT + RESOURCE_BANDWIDTH];
		const uint64_t share_mbps =
			part->present ? bandwidth_part_mbps(usage->config, &usage->capacity, pf,
							    &usage->config->pools[i])
				      : 0;
		const uint64_t spare_mbps =
			MIN(share_mbps - MIN(share_mbps, part->used_mbps), headroom_mbps);

		counts->capacity[part->zone] += share_mbps;
		if (part->alive) {
			counts->spare[part->zone] += spare_mbps;
			headroom_mbps -= spare_mbps;
			if (part->rail)
				counts->rails.of[part->rail - 1] += spare_mbps;
		}
	}
}

/* A pod's devices need not be in the zones of its units. */
static void count_backed(const struct unit_list *allocation, const struct backing *backing,
			 uint64_t unit_size, struct zone_counts *counts)
{
	uint64_t held[ZONE_COUNT] = { 0 }, left = 0;

	unit_list_count_zones(allocation, held);
	for (size_t zone = 0; zone < ZONE_COUNT; zone++)
		left += backing->zones[zone];
	left /= unit_size;
	for (int anywhere = 0; anywhere < 2; anywhere++)
		for (size_t zone = 0; zone < ZONE_COUNT; zone++) {
			const uint64_t there = anywhere ? left : backing->zones[zone] / unit_size;
			const uint64_t count = MIN(held[zone], there);

			counts->backed[zone] += count;
			held[zone] -= count;
			left -= count;
		}
}

static uint64_t sum(const uint64_t zones[ZONE_COUNT])
{
	uint64_t total = 0;

	for (size_t zone = 0; zone < ZONE_COUNT; zone++)
		total += zones[zone];
	return total;
}

/* Takes from the fullest zones until the sum is within the limit. */
static void trim(uint64_t zones[ZONE_COUNT], uint64_t limit)
{
	for (size_t zone = 0; zone < ZONE_COUNT; zone++)
		zones[zone] = MIN(zones[zone], limit);
	for (uint64_t total = sum(zones); total > limit; total--) {
		size_t fullest = 0;

		for (size_t zone = 1; zone < ZONE_COUNT; zone++)
			if (zones[zone] > zones[fullest])
				fullest = zone;
		zones[fullest]--;
	}
}

/* A resource's list while it is being made. */
struct builder {
	struct unit_list *list;
	uint64_t healthy_left[ZONE_COUNT];
	uint64_t listed[ZONE_COUNT];
	bool failed;
};

/* Adds it, healthy while its zone has some health left, unless it is among the sorted ones. */
static void list_unit(struct builder *builder, uint32_t zone, uint32_t index, bool held)
{
	const struct unit unit = { zone, index, builder->healthy_left[zone] > 0, held };

	if (unit_list_find(builder->list, &unit))
		return;
	builder->failed |= ARRAY_APPEND(builder->list->units, builder->list->count, unit) < 0;
	builder->healthy_left[zone] -= unit.healthy;
	builder->listed[zone]++;
}

/* By id, whatever the order of the pods, and each unit once. */
static void list_allocated(struct builder *builder, const struct pod_resources *pods, bool gone)
{
	CLEANUP(unit_list_clear) struct unit_list all = { 0 };

	for (size_t i = 0; i < pods->count; i++) {
		const struct pod *pod = &pods->items[i];
		const struct unit_list *own = pod_allocation(pod, builder->list->resource);

		for (size_t j = 0; (pod->gone_usec != 0) == gone && j < own->count; j++)
			builder->failed |= ARRAY_APPEND(all.units, all.count, own->units[j]) < 0;
	}
	unit_list_sort(&all);
	for (size_t i = 0; i < all.count; i++)
		if (!gone || builder->healthy_left[all.units[i].zone] > 0)
			list_unit(builder, all.units[i].zone, all.units[i].index, !gone);
	unit_list_sort(builder->list);
}

/* Health goes to the held units first, and then to those of pods that have just gone, so that
 * the ids stay as they are. */
static int list_units(const struct pod_resources *pods, const struct zone_counts *counts,
		      struct unit_list *list)
{
	const uint64_t capacity = sum(counts->capacity);
	struct builder builder = { .list = list };

	for (size_t zone = 0; zone < ZONE_COUNT; zone++)
		builder.healthy_left[zone] = counts->backed[zone] + counts->spare[zone];
	list_allocated(&builder, pods, false);
	list_allocated(&builder, pods, true);
	for (uint32_t zone = 0; zone < ZONE_COUNT; zone++)
		for (uint32_t i = 0; !builder.failed && builder.healthy_left[zone] > 0; i++)
			list_unit(&builder, zone, i, false);
	unit_list_sort(list);
	for (uint32_t zone = 0; zone < ZONE_COUNT; zone++)
		for (uint32_t i = 0; !builder.failed && list->count < capacity &&
				     builder.listed[zone] < counts->capacity[zone];
		     i++)
			list_unit(&builder, zone, i, false);
	unit_list_sort(list);
	return builder.failed ? -ENOMEM : 0;
}

static uint64_t unit_size(const struct pool *pool, enum resource_kind kind)
{
	return kind == RESOURCE_BANDWIDTH ? pool->bandwidth_unit_mbps : 1;
}

static int count_pods(struct usage *usage, const struct pool *pool, struct zone_counts *all_counts)
{
	const struct pod_resources *pods = usage->pods;
	CLEANUP(pointer_free)
	struct backing *backings = calloc(pods->count + 1, RESOURCE_KIND_COUNT * sizeof(*backings));

	if (!backings)
		return -ENOMEM;
	usage_set_aside(usage, pool, NULL, backings);
	for (enum resource_kind kind = 0; kind < RESOURCE_KIND_COUNT; kind++) {
		const struct resource_name name = resource_name(pool, kind);

		for (size_t i = 0; i < pods->count; i++) {
			const struct unit_list *own = pod_allocation(&pods->items[i], name.text);

			count_backed(own, &backings[i * RESOURCE_KIND_COUNT + kind],
				     unit_size(pool, kind), &all_counts[kind]);
			all_counts[kind].held += pods->items[i].gone_usec ? 0 : own->count;
		}
	}
	count_slots(usage, pool, &all_counts[RESOURCE_SLOTS]);
	return 0;
}

static int add_list(struct unit_lists *lists, const struct usage *usage, const struct pool *pool,
		    enum resource_kind kind, struct zone_counts *counts)
{
	struct unit_list *list = unit_lists_get(lists, resource_name(pool, kind).text);

	if (!list)
		return -ENOMEM;
	for (size_t zone = 0; zone < ZONE_COUNT; zone++) {
		counts->capacity[zone] /= unit_size(pool, kind);
		counts->spare[zone] /= unit_size(pool, kind);
	}
	list->cut = sum(counts->capacity) > ADVERTISED_UNITS_MAX;
	trim(counts->capacity, ADVERTISED_UNITS_MAX);
	trim(counts->spare,
	     sum(counts->capacity) - MIN(sum(counts->capacity), sum(counts->backed)));
	trim(counts->spare, rail_limit(usage->config, pool, kind, &counts->rails,
				       counts->held - MIN(counts->held, sum(counts->backed))));
	return list_units(usage->pods, counts, list);
}

int advertisement_make(struct usage *usage, struct unit_lists *lists)
{
	const struct config *config = usage->config;
	const size_t count = config->pool_count;
	CLEANUP(pointer_free)
	struct zone_counts *all_counts =
		calloc(count + 1, RESOURCE_KIND_COUNT * sizeof(*all_counts));
	CLEANUP(pointer_free) struct pool_part *parts = calloc(count + 1, sizeof(*parts));
	int r = all_counts && parts ? 0 : -ENOMEM;

	for (size_t i = 0; r == 0 && i < count; i++)
		r = count_pods(usage, &config->pools[i], &all_counts[i * RESOURCE_KIND_COUNT]);
	for (size_t i = 0; r == 0 && i < usage->capacity.pf_count; i++)
		if (usage->capacity.pfs[i].speed_mbps)
			count_pf(usage, &usage->capacity.pfs[i], parts, all_counts);
	for (enum resource_kind kind = 0; kind < RESOURCE_KIND_COUNT; kind++)
		for (size_t i = 0; r == 0 && i < count; i++)
			if (!config->pools[i].dra &&
			    (kind == RESOURCE_SLOTS || config->pools[i].mode == POOL_SRIOV))
				r = add_list(lists, usage, &config->pools[i], kind,
					     &all_counts[i * RESOURCE_KIND_COUNT + kind]);
	return r;
}

bool advertisement_covers(const struct unit_list *list, const struct unit *units, size_t count)
{
	size_t usable = 0;

	for (size_t i = 0; i < list->count; i++)
		usable += list->units[i].healthy && !list->units[i].held;
	for (size_t i = 0; i < count; i++) {
		const struct unit *found = unit_list_find(list, &units[i]);

		usable += found && found->held && found->healthy;
	}
	return usable >= count;
}
