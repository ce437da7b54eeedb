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

/* Whether the owner of such a route or nexthop learns it again. An old one could be a black hole.
 */
bool host_protocol_is_dynamic(uint8_t protocol);
/* Whether it is what the kernel makes for a link or an address, as far as the route alone tells. */
bool host_route_looks_automatic(const struct ip_route *route);
/* False for routes that come and go with a routing protocol, or that cannot be made again. */
bool host_route_is_lasting(const struct ip_route *route);
/* The link's lasting routes, with or without those that look automatic. It spares the dump where it
 * can, since even one for a single link walks all of the host's routes. */
int host_link_routes_read(struct netlink *netlink, int ifindex,
			  const struct ip_addresses *addresses, struct ip_routes *ret,
			  struct error *error);
