/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "base/net.h"
#include "base/array.h"

struct error;
struct netlink;
struct nlmsghdr;

/* A neighbour entry that stays until it is deleted: a permanent one, or a proxy's. */
struct ip_neighbour {
	struct ip ip;
	struct hwaddr mac;
	uint8_t flags; /* NTF_PROXY and NTF_ROUTER */
	uint8_t protocol; /* RTPROT_* */
};

struct ip_neighbours {
	struct ip_neighbour *items;
	size_t count;
};

/* -ENOMSG: not such an entry. -EBADMSG: malformed. */
int ip_neighbour_parse(struct nlmsghdr *message, struct ip_neighbour *ret);

int ip_neighbours_read(struct netlink *netlink, int ifindex, struct ip_neighbours *ret,
		       struct error *error);
bool ip_neighbours_contain(const struct ip_neighbours *neighbours,
			   const struct ip_neighbour *neighbour);
DEFINE_LIST_CLEAR(ip_neighbours)

/* Replaces an entry for the same address. */
int ip_neighbour_add(struct netlink *netlink, int ifindex, const struct ip_neighbour *neighbour,
		     struct error *error);
