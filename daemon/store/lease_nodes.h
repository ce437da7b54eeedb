/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "store/lease.h"

/* The parts of a lease that a container reaches through device nodes: RDMA and VFIO. */

#define LEASE_NODES_MAX (RDMA_NODE_COUNT + 4)

/* Returned by value. */
struct lease_nodes {
	struct device_node items[LEASE_NODES_MAX];
	size_t count;
};

struct lease_nodes lease_nodes(const struct lease *lease);
bool lease_nodes_equal(const struct lease *a, const struct lease *b);
