/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "kernel/ip/ip_address.h"
#include "kernel/ip/ip_neighbour.h"
#include "kernel/ip/ip_route.h"

/* The inside of host_addressing.h, for the file that records it and the one that puts it back. */

/* Stands for the link's own ifindex in the hops, since a move may change it. */
#define HOST_OWN_LINK 0

struct host_addressing {
	struct ip_addresses addresses; /* in the order to add them */
	struct ip_routes routes;
	struct ip_neighbours neighbours;
};

/* The link's lasting routes, with or without those that look automatic. It spares the dump where it
 * can, since even one for a single link walks all of the host's routes. */
int host_link_routes_read(struct netlink *netlink, int ifindex,
			  const struct ip_addresses *addresses, struct ip_routes *ret,
			  struct error *error);
