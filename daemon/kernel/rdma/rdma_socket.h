/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct error;
struct netlink;

/* What the users of RDMA netlink share. These block. */

/* -ENODEV: the kernel has not loaded RDMA support. This does not make it. */
int rdma_socket_open(int netns_fd, struct netlink **ret, struct error *error);
int rdma_socket_exclusive(struct netlink *netlink, bool *ret, struct error *error);
/* The kernel answers -EINVAL both for a device that is not there and for much else. This tells
 * them apart. */
bool rdma_socket_lacks(struct netlink *netlink, uint32_t index);
