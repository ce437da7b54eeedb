/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/array.h"

struct error;
struct rdma_device;

/* What an RDMA device has counted, read in a namespace that sees it (-1: the host). Of the device,
 * only `name`, `index` and `port` are used. These block. -ENODEV: the namespace has no such device.
 */

#define RDMA_COUNTER_NAME_SIZE 64

struct rdma_counter {
	char name[RDMA_COUNTER_NAME_SIZE]; /* the kernel's, so any text */
	/* From the port's `counters`, where port_xmit_data and port_rcv_data count in units of 4
	 * bytes. Otherwise it is one of the driver's `hw_counters`. */
	bool standard;
	uint64_t value;
};

struct rdma_counters {
	struct rdma_counter *items;
	size_t count;
};

/* The port's counters. Those that the driver lacks, or that cannot be read, are left out. */
int rdma_counters_read(int netns_fd, const struct rdma_device *device, struct rdma_counters *ret,
		       struct error *error);
DEFINE_LIST_CLEAR(rdma_counters)

/* What one thread has made on a device, on all of its ports. */
struct rdma_user {
	pid_t pid; /* a thread's id, which may have ended; 0: the kernel, or another pid namespace
		    */
	uint32_t queue_pairs;
	uint32_t memory_regions;
};

struct rdma_users {
	struct rdma_user *items;
	size_t count;
};

/* Each pid is listed once. It takes time in proportion to the number of objects. */
int rdma_users_read(int netns_fd, const struct rdma_device *device, struct rdma_users *ret,
		    struct error *error);
DEFINE_LIST_CLEAR(rdma_users)
