/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "kernel/rdma/rdma_message.h"

struct error;
struct links;

/* RDMA devices, through RDMA netlink. These block. A descriptor of -1 means the host. */

/* Whether the kernel shows every RDMA device in every network namespace. */
enum rdma_mode {
	RDMA_ABSENT, /* the kernel has not loaded RDMA support, and asking does not make it */
	RDMA_SHARED,
	RDMA_EXCLUSIVE,
};

struct rdma_devices {
	struct rdma_device *items;
	size_t count;
};

int rdma_mode_read(enum rdma_mode *ret, struct error *error);

/* What the namespace sees: an empty list with RDMA_ABSENT. A device that goes meanwhile is left
 * out. */
int rdma_list(int netns_fd, struct rdma_devices *ret, struct error *error);
void rdma_devices_clear(struct rdma_devices *devices);

/* The port of a link or else, as on InfiniBand, the first port of its PCI function. The ifindex
 * may be 0 and the address empty. NULL if there is none. */
const struct rdma_device *rdma_of_link(const struct rdma_devices *devices, int ifindex,
				       const char *pci);

/* The one port that a bond's links have among them. NULL if they have none, or several. */
const struct rdma_device *rdma_of_bond(const struct rdma_devices *devices,
				       const struct links *links, int ifindex, bool *ret_several);

/* A port that was seen before, after a move or a rebind that may have made it anew. `ifindex` is
 * that of its own link if the list's namespace has that, and else 0. NULL if it is not listed. */
const struct rdma_device *rdma_recognise(const struct rdma_devices *devices,
					 const struct rdma_device *known, int ifindex);

/* Only in exclusive mode. It ends every use of the device, and may change its name and nodes.
 * Its nodes get the lowest free numbers, so two moves at once can swap theirs.
 * The error says so if the driver or the kernel cannot move it. -ENODEV: it is not there. */
int rdma_move(int netns_fd, uint32_t index, int target_netns_fd, struct error *error);
int rdma_rename(int netns_fd, uint32_t index, const char *name, struct error *error);
