/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "counters_map.h"
#include "kernel/bpf/counters.h"

struct core;
struct drop_counters;
struct lease;
struct rdma_faults;

/* Puts the counters on a device when it joins a pool, and takes them off when it leaves. Keeps the
 * programs of those that are leased up to date with the build and the config. */
struct bpf_counters;

/* Makes and locks the directory, so call it before core_new(), which pins a program there too. A
 * directory that cannot be used is logged, and is no failure. -EBUSY: another daemon has it. */
int bpf_counters_new(const char *bpf_dir, struct bpf_counters **ret, struct error *error);
/* Removes the counters of devices that left while the daemon was down, and follows the core. */
void bpf_counters_start(struct bpf_counters *counters, struct core *core);
/* When the loop has ended, and before the core is freed. What is pinned goes on counting. */
void bpf_counters_free(struct bpf_counters **pointer);

/* Whether a device without a lease may still have counters. */
bool bpf_counters_remain(struct bpf_counters *counters);
const struct drop_counters *bpf_counters_drops(const struct bpf_counters *counters);
const struct rdma_faults *bpf_counters_rdma(const struct bpf_counters *counters);

/* What has been counted since the attach. */
struct bpf_reading {
	bool has_totals;
	bool has_casts;
	bool has_sizes;
	struct traffic totals;
	struct counters_details details;
};

/* For a lease that is attached. */
struct bpf_reading bpf_counters_read(struct bpf_counters *counters, const struct lease *lease);
