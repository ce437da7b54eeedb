/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "base/array.h"
#include "kernel/rdma/rdma_message.h"

struct error;

/* What an RDMA device has counted, read in a namespace that sees it (-1: the host). Of the device,
 * only `name`, `index` and `port` are used. These block. -ENODEV: the namespace has no such device.
 */

/* The port's counters. Those that the driver lacks, or that cannot be read, are left out. */
int rdma_counters_read(int netns_fd, const struct rdma_device *device, struct rdma_counters *ret,
		       struct error *error);
DEFINE_LIST_CLEAR(rdma_counters)

/* Each pid is listed once. It takes time in proportion to the number of objects. */
int rdma_users_read(int netns_fd, const struct rdma_device *device, struct rdma_users *ret,
		    struct error *error);
DEFINE_LIST_CLEAR(rdma_users)
