/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdint.h>

#include "plan/capacity.h"
#include "plan/format.h"
#include "plan/plan.h"
#include "vfplug.h"

struct strv;
struct error;

#define EVERY_NODE UINT64_MAX

/* What choosing needs to know about one iface_request. A set of items has one bit for each, by its
 * index in the plan. */
struct item {
	const struct iface_request *iface;
	struct pool_capacity pool;
	uint32_t rate_mbps;
	uint32_t rail; /* that it must be on, from 1; 0: any */
	unsigned needs; /* of model/driver.h, as far as any group of its pool lacks them */
	bool distinct; /* no two of its siblings may be on one PF */
	uint64_t near_nodes; /* where it would rather be, or must be; may be EVERY_NODE */
	/* Sets of items. Each includes this one. */
	uint64_t self;
	uint64_t siblings; /* of the same interface */
	uint64_t identical; /* siblings that ask for the same */
	uint64_t same_pool;

	struct device_group *group; /* NULL until it is placed */
	const struct candidate *chosen;
};

struct problem {
	struct item items[VFPLUG_INTERFACES_MAX]; /* in the plan's order */
	size_t count;
};

#define FOR_EACH_ITEM(item, problem, set)                            \
	for (typeof (&(problem)->items[0])(item) = (problem)->items; \
	     (item) < (problem)->items + (problem)->count; (item)++) \
		if ((item)->self & (set))

/* What one attempt at placing goes by. All false: what is free now, under every rule. */
struct rules {
	bool soon; /* devices and bandwidth that are being released count as free */
	bool local; /* `numa: prefer` counts as `require` */
	bool plain; /* no preferences: take from the PFs that have most left */
	/* These only serve to find out what stands in the way. */
	bool any_node;
	bool any_rate;
	bool dry_run; /* the search takes back what it has placed */
};

void problem_gather(const struct plan *plan, const struct capacity *capacity, struct problem *ret);
/* The items that compete with this one, for devices or for bandwidth, and itself. */
uint64_t problem_rivals(const struct problem *problem, const struct item *item);

/* Whether no earlier item is in the set, so that this one can speak for all. */
bool item_leads(const struct item *item, uint64_t set);
uint64_t item_nodes(const struct item *item, const struct rules *rules);
uint32_t item_rate_mbps(const struct item *item, const struct rules *rules);
/* How many more like it the group can serve, if they need not be on different PFs. */
size_t item_room(const struct item *item, const struct device_group *group,
		 const struct rules *rules);

bool item_fits_rail(const struct item *item, const struct device_group *group);
/* "rail 2 (ens2)". */
struct listing_text item_rail_text(const struct item *item);

bool group_is_on(const struct device_group *group, uint64_t nodes);
size_t set_size(uint64_t set);
/* "NUMA node 1" or "NUMA nodes 0, 1". */
struct listing_text nodes_text(uint64_t nodes);

/* trace.c: adds to the trace what each item got and why, and why not each other device of its pool:
 * one line for each reason, which names the first few devices. The items need not be placed. */
void trace_problem(const struct problem *problem, struct strv *trace);

/* failure.c: why a set of items was not placed. The last two return -ENOSPC. */

/* -EOPNOTSUPP: no device that the item could have can do one of its settings. */
int failure_check_drivers(const struct item *item, struct error *error);
/* Names the first that stands in the way: devices and placement, NUMA nodes, then bandwidth. */
int failure_describe(struct problem *problem, uint64_t ifaces, struct error *error);
int failure_describe_limit(const struct problem *problem, uint64_t ifaces, struct error *error);
