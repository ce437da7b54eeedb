/* SPDX-License-Identifier: Apache-2.0 */
#include "sources/deviceplugin/usage.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "base/cleanup.h"
#include "plan/plan.h"
#include "sources/deviceplugin/rail_limit.h"

/* What one pod is still owed from one pool. */
struct pending {
	struct usage *usage;
	const struct pool *pool;
	const struct pod *pod;
	uint32_t slots;
	uint64_t rails; /* that it is likely to need and has no device on */
	uint64_t zone_slots[ZONE_COUNT];
	uint64_t mbps;
	uint64_t bandwidth_zones[ZONE_COUNT];
	struct backing backings[RESOURCE_KIND_COUNT];
};

bool usage_is_open(const struct device_usage *device)
{
	return device->state == USAGE_FREE || device->state == USAGE_SOON;
}

bool usage_is_alive(const struct device_usage *device)
{
	return device->state != USAGE_CLOSED && !device->draining;
}

int usage_gather(struct usage *usage, const struct candidate *candidates, size_t count)
{
	static const enum usage_state states[] = {
		[CANDIDATE_FREE] = USAGE_FREE,
		[CANDIDATE_SOON] = USAGE_SOON,
		[CANDIDATE_TAKEN] = USAGE_HELD,
		[CANDIDATE_UNAVAILABLE] = USAGE_CLOSED,
	};
	struct capacity *capacity = &usage->capacity;

	usage->devices = calloc(count + 1, sizeof(*usage->devices));
	if (!usage->devices || capacity_gather(candidates, count, capacity) < 0)
		return -ENOMEM;
	usage->count = count;
	for (size_t i = 0; i < capacity->group_count; i++) {
		const struct device_group *group = &capacity->groups[i];
		const int32_t node = group->numa_node;

		for (size_t j = 0; j < group->member_count; j++) {
			const struct candidate *member = group->members[j];

			usage->devices[member - candidates] = (struct device_usage){
				.pool = config_pool(usage->config, group->pool),
				.pf = group->pf,
				.zone = node >= 0 && node < NUMA_NODES_MAX ? (uint32_t)node
									   : ZONE_ANY,
				.rail = group->rail <= VFPLUG_INTERFACES_MAX ? group->rail : 0,
				.state = states[member->availability],
				.draining = member->draining,
				.booked_mbps = member->availability == CANDIDATE_SOON
						       ? 0
						       : member->booked_mbps,
			};
		}
	}
	return 0;
}

void usage_foresee_release(struct device_usage *device)
{
	device->state = device->draining ? USAGE_CLOSED : USAGE_SOON;
	device->pf->open += usage_is_open(device);
	device->pf->soon_mbps += device->booked_mbps;
	device->booked_mbps = 0;
}

static bool pf_is_alive(const struct pending *pending, const struct pf_capacity *pf)
{
	for (size_t i = 0; i < pending->usage->count; i++) {
		const struct device_usage *device = &pending->usage->devices[i];

		if (device->pf == pf && device->pool == pending->pool && usage_is_alive(device))
			return true;
	}
	return false;
}

static bool is_own(const struct pending *pending, const struct device_usage *device)
{
	return device->pool == pending->pool && device->pod == pending->pod;
}

static uint64_t rail_bit(const struct device_usage *device)
{
	return device->rail ? UINT64_C(1) << (device->rail - 1) : 0;
}

static void subtract_what_it_has(struct pending *pending)
{
	for (size_t i = 0; i < pending->usage->count; i++) {
		const struct device_usage *device = &pending->usage->devices[i];

		if (!is_own(pending, device))
			continue;
		pending->slots -= pending->slots > 0;
		pending->rails &= ~rail_bit(device);
		pending->zone_slots[device->zone] -= pending->zone_slots[device->zone] > 0;
		pending->mbps -= MIN(pending->mbps, device->booked_mbps);
		pending->backings[RESOURCE_SLOTS].zones[device->zone] += !device->draining;
		if (device->booked_mbps && pf_is_alive(pending, device->pf))
			pending->backings[RESOURCE_BANDWIDTH].zones[device->zone] +=
				device->booked_mbps;
	}
}

static void set_bandwidth_aside(struct pending *pending, struct device_usage *device, uint64_t mbps)
{
	mbps = MIN(mbps, pf_room_mbps(device->pf, true));
	device->pending_mbps += (uint32_t)mbps;
	device->pf->planned_mbps += mbps;
	pending->mbps -= mbps;
	pending->backings[RESOURCE_BANDWIDTH].zones[device->zone] += mbps;
}

/* The pod's policies are not known before its sandbox is, so it gets what suits most: a rail
 * that such pods need, room for its rate, its own zone, and another PF than the last. Higher is
 * better. */
static uint64_t rank(const struct pending *pending, const struct device_usage *device,
		     uint64_t mbps, const struct pf_capacity *last_pf)
{
	uint64_t result = (pending->rails & rail_bit(device)) != 0;

	result = result << 1 | (pf_room_mbps(device->pf, true) >= mbps);
	result = result << 1 | (pending->zone_slots[device->zone] > 0);
	result = result << 1 | (device->pf != last_pf);
	result = result << 1 | (device->state == USAGE_FREE);
	return result << 32 | device->pf->open;
}

static void set_devices_aside(struct pending *pending)
{
	struct usage *usage = pending->usage;
	const struct pf_capacity *last_pf = NULL;

	for (; pending->slots > 0; pending->slots--) {
		const uint64_t mbps = howmany(pending->mbps, pending->slots);
		struct device_usage *best = NULL;

		for (size_t i = 0; i < usage->count; i++) {
			struct device_usage *device = &usage->devices[i];

			if (device->pool == pending->pool && usage_is_open(device) &&
			    (!best || rank(pending, device, mbps, last_pf) >
					      rank(pending, best, mbps, last_pf)))
				best = device;
		}
		if (!best)
			return;
		best->state = USAGE_PENDING;
		best->pod = pending->pod;
		last_pf = best->pf;
		pending->rails &= ~rail_bit(best);
		best->pf->open--;
		pending->zone_slots[best->zone] -= pending->zone_slots[best->zone] > 0;
		pending->backings[RESOURCE_SLOTS].zones[best->zone]++;
		set_bandwidth_aside(pending, best, mbps);
	}
}

/* What its devices do not use: beside them, or else in its zones, or else anywhere. */
static void set_remaining_bandwidth_aside(struct pending *pending)
{
	for (int reach = 0; reach < 3; reach++)
		for (size_t i = 0; pending->mbps > 0 && i < pending->usage->count; i++) {
			struct device_usage *device = &pending->usage->devices[i];

			if (device->pool == pending->pool && usage_is_alive(device) &&
			    (is_own(pending, device) || reach == 2 ||
			     (reach == 1 && pending->bandwidth_zones[device->zone])))
				set_bandwidth_aside(pending, device, pending->mbps);
		}
}

void usage_set_aside(struct usage *usage, const struct pool *pool, const struct pod *except,
		     struct backing *backings)
{
	const struct resource_name slots_name = resource_name(pool, RESOURCE_SLOTS);
	const struct resource_name bandwidth_name = resource_name(pool, RESOURCE_BANDWIDTH);

	/* Slots from before a reload gave the pool to DRA get a pod nothing. */
	for (size_t i = 0; !pool->dra && i < usage->pods->count; i++) {
		const struct pod *pod = &usage->pods->items[i];
		const struct unit_list *slots = pod_allocation(pod, slots_name.text);
		const struct unit_list *bandwidth = pod_allocation(pod, bandwidth_name.text);
		struct pending pending = {
			.usage = usage,
			.pool = pool,
			.pod = pod,
			.slots = (uint32_t)slots->count,
			.mbps = (uint64_t)bandwidth->count * pool->bandwidth_unit_mbps,
		};

		if (pod == except || pod->gone_usec || !(slots->count || bandwidth->count))
			continue;
		unit_list_count_zones(slots, pending.zone_slots);
		unit_list_count_zones(bandwidth, pending.bandwidth_zones);
		pending.rails = rails_for_slots(usage->config, pool, slots->count);
		subtract_what_it_has(&pending);
		set_devices_aside(&pending);
		set_remaining_bandwidth_aside(&pending);
		if (backings)
			memcpy(&backings[i * RESOURCE_KIND_COUNT], pending.backings,
			       sizeof(pending.backings));
	}
}

void usage_clear(struct usage *usage)
{
	pointer_free(&usage->devices);
	capacity_clear(&usage->capacity);
}
