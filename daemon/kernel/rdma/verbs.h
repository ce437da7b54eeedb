/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/strv.h"

struct error;
struct rdma_device;

/* An RDMA port as an application sees it, through libibverbs. */
struct verbs_port {
	uint64_t guid;
	char state[16]; /* "active", "down", "init", "armed" */
	bool roce; /* its GIDs come from its links' addresses */
	struct strv gids; /* as IPv6 addresses, each once */
	bool has_gid_index;
	uint32_t gid_index; /* of the one that a program should use */
	uint32_t max_queue_pairs; /* of the whole device; 0: unknown */
	uint32_t max_memory_regions;
	uint32_t mtu; /* the active one, in bytes; 0: unknown */
};

#define VERBS_ACTIVE "active"

/* Opens the device inside the namespace (-1: the host), and blocks. With an ifindex, the GIDs are
 * those of that link there. -ENODEV: libibverbs does not list it, and the error says which package
 * has the providers. Safe from several workers at once. */
int verbs_probe(int netns_fd, const struct rdma_device *device, int ifindex, struct verbs_port *ret,
		struct error *error);
void verbs_port_clear(struct verbs_port *port);
