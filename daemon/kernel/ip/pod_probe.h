/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "base/net.h"

struct addressing;
struct error;
struct netlink;

struct probe_answer {
	struct ip ip;
	struct hwaddr mac; /* only of Ethernet */
};

/* Asks the link's neighbours whether one has any of the addresses, which must not be on the link
 * yet: three ARP probes or neighbour solicitations each, over 150 ms. -EADDRINUSE: one has.
 * -ENOLINK: the link has no carrier within a second, or no neighbours to ask. */
int pod_probe(struct netlink *netlink, int ifindex, const struct addressing *addressing,
	      struct probe_answer *ret, struct error *error);

/* The address that a packet's sender says it has, or none. `protocol` is an ETHERTYPE. */
struct ip pod_probe_claim(uint16_t protocol, const uint8_t *packet, size_t length);
