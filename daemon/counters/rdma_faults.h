/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/view.h"
#include "counters/table.h"
#include "kernel/bpf/rdma_probes.h"

/* Keeps the probes on the RDMA core while a workload has an RDMA lease, and gives each such lease
 * its accounts. Start from zeroes. */
struct rdma_faults {
	struct core *core;
	struct observer observer;
	enum {
		RDMA_FAULTS_OFF,
		RDMA_FAULTS_UNKNOWN,
		RDMA_FAULTS_ON
	} state; /* of the pins */
	bool loading;
	unsigned attached; /* a set of probes */
	uint64_t modules[RDMA_PROBE_COUNT]; /* at the last try */
	bool has_counts; /* while any is attached, and while an earlier daemon's are taken over */
	int counts_fd;
	struct table accounts;
};

void rdma_faults_start(struct rdma_faults *faults, struct core *core);
/* What is pinned goes on counting. */
void rdma_faults_clear(struct rdma_faults *faults);

/* What has been counted since the attach. */
struct rdma_faults_reading {
	unsigned probes; /* the set whose counts are true */
	struct rdma_counts counts;
};

/* For a device that is attached, or a shared HCA, which has only the device's events. Of a
 * workload's shares of one HCA, the first has all. */
struct rdma_faults_reading rdma_faults_read(const struct rdma_faults *faults,
					    const struct device_view *device);
/* A workload's connections, on whichever device. */
struct rdma_faults_reading rdma_faults_read_connections(const struct rdma_faults *faults,
							uint64_t netns_cookie);
