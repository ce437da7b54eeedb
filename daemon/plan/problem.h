/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "plan/capacity.h"
#include "plan/format.h"
#include "plan/plan.h"
#include "vfplug.h"

#define EVERY_NODE UINT64_MAX

/* A want, with what choosing needs to know about it. */
struct need {
	const struct iface_request *iface;
	struct rack rack;
	uint32_t rate_mbps;
	bool distinct; /* no two of its group may be on one PF */
	uint64_t near_nodes; /* where it would rather be, or must be; may be EVERY_NODE */
	/* Sets of wants. Each includes this one. */
	uint64_t self;
	uint64_t group; /* of the same interface */
	uint64_t twins; /* of the group, and asking for the same */
	uint64_t pool;

	struct shelf *shelf; /* NULL until it is placed */
	const struct candidate *chosen;
};

struct demand {
	struct need needs[VFPLUG_INTERFACES_MAX]; /* in the plan's order */
	size_t count;
};

/* What one attempt at placing goes by. All false: what is free now, under every rule. */
struct rules {
	bool soon; /* devices and bandwidth that are being released count as free */
	bool local; /* `numa: prefer` counts as `require` */
	bool plain; /* no preferences: take from the PFs that have most left */
	/* These two only serve to find out what stands in the way. */
	bool any_node;
	bool any_rate;
};

void demand_gather(const struct plan *plan, const struct stock *stock, struct demand *ret);
/* The wants that compete with this one, for devices or for bandwidth, and itself. */
uint64_t demand_rivals(const struct demand *demand, const struct need *need);

/* Whether no earlier want is in the set, so that this one can speak for all. */
bool need_leads(const struct need *need, uint64_t set);
uint64_t need_nodes(const struct need *need, const struct rules *rules);
uint32_t need_rate_mbps(const struct need *need, const struct rules *rules);
/* How many more like it the shelf can serve, if they need not be on different PFs. */
size_t need_capacity(const struct need *need, const struct shelf *shelf, const struct rules *rules);

bool shelf_is_on(const struct shelf *shelf, uint64_t nodes);
size_t set_size(uint64_t set);
/* "NUMA node 1" or "NUMA nodes 0, 1". */
struct listing_text nodes_text(uint64_t nodes);
