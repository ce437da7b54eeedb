/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "plan/capacity.h"
#include "sources/deviceplugin/pod_resources.h"

/* The devices set against the pods' allocations. A slot that has no device yet is pending, and one
 * is set aside for it; so is bandwidth. Pure: values in, values out. */

enum usage_state {
	USAGE_FREE,
	USAGE_SOON, /* being released, or in a pod that the kubelet has dropped */
	USAGE_HELD,
	USAGE_CLOSED, /* nobody has it, and nobody may */
	USAGE_PENDING, /* set aside */
};

struct device_usage {
	const struct pool *pool; /* NULL: its pool has left the config */
	struct pf_capacity *pf; /* what is set aside there counts as planned */
	uint32_t zone;
	uint32_t rail; /* from 1; 0: none that a workload can need */
	enum usage_state state;
	bool draining; /* held, and closed once it is released */
	const struct pod *pod; /* that has it or is to get it; NULL: none that the kubelet lists */
	uint32_t booked_mbps;
	uint32_t pending_mbps;
};

/* How much of one resource a pod has, or is sure to get, in each zone: slots, or Mbit/s. */
struct backing {
	uint64_t zones[ZONE_COUNT];
};

/* Start from zeroes and the first two, which are borrowed. */
struct usage {
	const struct config *config;
	const struct pod_resources *pods;
	struct capacity capacity;
	struct device_usage *devices;
	size_t count;
};

/* One device for each candidate, in their order. The caller sets the pods of those that are held.
 */
int usage_gather(struct usage *usage, const struct candidate *candidates, size_t count);
/* Has a held device count as being released. */
void usage_foresee_release(struct device_usage *device);
/* Sets aside what is pending for every pod but one, which may be NULL, as far as there is enough.
 * Then `backings`, unless NULL, has RESOURCE_KIND_COUNT entries for each pod in the pool. */
void usage_set_aside(struct usage *usage, const struct pool *pool, const struct pod *except,
		     struct backing *backings);
void usage_clear(struct usage *usage);

bool usage_is_open(const struct device_usage *device);
/* Whether its PF is of any use to its pool through it. */
bool usage_is_alive(const struct device_usage *device);
