/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct candidate;

/* The candidates, grouped for choosing, and the one place that sums up a PF's bandwidth. */

/* A PF, over all pools. A device that is no VF is its own PF, and so are the shares of one HCA. */
struct pf_capacity {
	const char *name;
	uint32_t speed_mbps; /* 0: unknown */
	uint64_t booked_mbps; /* by other workloads */
	uint64_t soon_mbps; /* the part of that which is being given up */
	uint64_t planned_mbps;
	uint64_t ifaces; /* the set of the items that are placed on it so far */
	size_t open; /* its devices that are free or soon will be, at the start */
	size_t group_count;
	bool listed; /* in a refusal */
};

/* Devices that can stand in for each other: of one pool, PF, NUMA node and pin, and equally near.
 */
struct device_group {
	const char *pool;
	struct pf_capacity *pf;
	int32_t numa_node;
	uint8_t nearness;
	uint16_t pin;
	uint32_t rail; /* of its PF in its pool, from 1, or RAIL_NONE */
	bool shares;
	unsigned lacks; /* the needs that the driver of its PF does not meet */
	/* The free ones, then those that will be soon, then the rest; each in the given order. */
	const struct candidate **members;
	size_t member_count;
	size_t free;
	size_t soon;
	size_t taken;
	size_t planned; /* that many of the first members */
	uint64_t dead_ends; /* the items that the search has tried here in vain */
};

/* One pool's groups. Those of a PF are next to each other. */
struct pool_capacity {
	struct device_group *groups;
	size_t count;
};

#define FOR_EACH_GROUP(group, pool)                         \
	for (struct device_group * (group) = (pool).groups; \
	     (group) < (pool).groups + (pool).count; (group)++)

struct capacity {
	const struct candidate **members;
	struct pf_capacity *pfs;
	size_t pf_count;
	struct device_group *groups;
	size_t group_count;
};

/* Borrows the candidates. */
int capacity_gather(const struct candidate *candidates, size_t count, struct capacity *ret);
struct pool_capacity capacity_of_pool(const struct capacity *capacity, const char *pool);
/* Puts back all that was planned. */
void capacity_reset(struct capacity *capacity);
void capacity_clear(struct capacity *capacity);

/* What the plan has not used yet. With `soon`, what is being released counts as free. */
size_t group_left(const struct device_group *group, bool soon);
uint32_t pf_room_mbps(const struct pf_capacity *pf, bool soon);
