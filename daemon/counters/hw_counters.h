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
void hw_counters_note_scrape(struct hw_counters *hw);

/* What may be served for a lease: only what is fresh, and from its own time. */
struct hw_reading {
	const struct hw_totals *totals;
	const struct sample_target *pf; /* NULL: its VF's totals are not to be served */
	bool has_port; /* whether those of its own RDMA port are */
	bool has_objects;
	struct rdma_objects objects;
	bool failing; /* a driver fails or hangs when asked */
};

/* For a device that is attached. */
struct hw_reading hw_counters_read(struct hw_counters *hw, const struct device_view *device);
/* NULL unless the PF, by its PCI address, or the HCA, by its id, has a fresh reading. */
const struct sample_target *hw_counters_fresh_target(struct hw_counters *hw, enum target_kind kind,
						     const char *id);
