/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "base/error.h"
#include "counters/counts.h"
#include "kernel/pci/vf_statistics.h"
#include "kernel/rdma/rdma.h"

/* One look at a PF or an RDMA port. It blocks, so it is for workers. */

/* The names in `rdma_traffic`, whatever the driver calls them. */
enum rdma_traffic {
	RDMA_RECEIVE_BYTES,
	RDMA_TRANSMIT_BYTES,
	RDMA_RECEIVE_PACKETS,
	RDMA_TRANSMIT_PACKETS,
	RDMA_TRAFFIC_COUNT,
};

extern const char *const rdma_traffic_names[RDMA_TRAFFIC_COUNT];
extern const char *const vf_counter_keys[VF_COUNTER_COUNT];

/* The kernel also sends zeroes for a VF that its driver cannot read just now. */
bool vf_counters_are_blank(const struct vf_counters *vf);

struct rdma_objects {
	uint64_t queue_pairs;
	uint64_t memory_regions;
	uint64_t queue_pairs_in[RDMA_QP_STATES];
	uint64_t registered_bytes;
};

/* Start from zeroes. */
struct reading {
	struct vf_statistics vfs;

	struct counts rdma_traffic;
	struct counts rdma_events;
	bool has_objects;
	struct rdma_objects objects; /* of processes, without the kernel's own */
	struct rdma_namespace {
		uint64_t netns_inode;
		struct rdma_objects objects;
	} * namespaces;
	size_t namespace_count;
};

int reading_take_pf(struct reading *reading, int pf_ifindex, struct error *error);
/* Fills `namespaces` only if the port is `shared`. */
int reading_take_port(struct reading *reading, int netns_fd, const struct rdma_device *device,
		      bool shared, struct error *error);
/* What the processes in that namespace have made on a shared port. */
struct rdma_objects reading_objects_of(const struct reading *reading, uint64_t netns_inode);
void reading_clear(struct reading *reading);
