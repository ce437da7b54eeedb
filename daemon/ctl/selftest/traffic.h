/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "base/net.h"

struct error;
struct scratch;

/* Datagrams between the links of two scratch namespaces. Each has a random IPv6 link-local address,
 * which no pool hands out and no router forwards. These are checks, as in checks.h. */

#define TRAFFIC_PACKETS 16

struct endpoint {
	const struct scratch *scratch;
	int ifindex; /* 0: it has no link */
	uint32_t mtu;
	struct ip address;
	const char *rdma_name; /* NULL: it has no RDMA device */
	uint32_t rdma_port;
};

/* Waits for carrier, and adds the address. -ENOLINK: there is no carrier. */
int endpoint_prepare(struct endpoint *endpoint, const char *link_name, struct error *error);
/* Sends TRAFFIC_PACKETS each way that fill the MTU, and gives their payload's size.
 * -EHOSTUNREACH: not even a small one arrives. */
int traffic_exchange(const struct endpoint *a, const struct endpoint *b, size_t *ret_size,
		     struct error *error);
