/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "counters/hw_totals.h"
#include "counters/sampler.h"

struct core;
struct device_view;

/* Follows the core's leases, has their hardware read, and adds each reading to their totals. */
struct hw_counters;

/* `timing` may be NULL, for the daemon's own. */
int hw_counters_new(struct loop *loop, struct core *core, const struct sampler_timing *timing,
		    struct hw_counters **ret, struct error *error);
/* When the loop has ended, and before the core is freed. Leaves the totals' files. */
void hw_counters_free(struct hw_counters **pointer);
struct sampler *hw_counters_sampler(const struct hw_counters *hw);

/* What may be served for a lease: only what is fresh, and from its own time. All is borrowed. */
struct hw_reading {
	struct counts vf;
	const bool *vf_keeps; /* as in struct sample_target */
	struct counts rdma_traffic;
	struct counts rdma_events;
	bool has_objects;
	struct rdma_objects objects;
	bool failing; /* a driver fails or hangs when asked */
};

/* For a device that is attached. */
struct hw_reading hw_counters_read(struct hw_counters *hw, const struct device_view *device);
