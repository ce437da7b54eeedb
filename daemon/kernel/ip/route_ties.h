/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "base/net.h"
#include "kernel/ip/link_routes.h"

struct ip_route;
struct nlmsghdr;

/* What the host's routes mean for leasing its links. However many routes there are, a link has one
 * tie of each kind, one for each source, and one for each rank of default route. No system calls.
 */

enum route_tie_kind {
	TIE_DEFAULT,
	TIE_MULTIPATH, /* it has a hop on another link too */
	TIE_SOURCE, /* it has a preferred source */
	TIE_ENCAP, /* it encapsulates, and no routing daemon would make it again */
	TIE_NEXTHOP, /* it goes through a nexthop object, and no routing daemon made it */
	TIE_ADVERTISED, /* a default route from a router's advertisement; of no link */
};

struct route_tie {
	/* The link that the route leaves by, or its nexthop object, or neither for a blackhole. */
	int ifindex;
	uint32_t nexthop_id;
	enum route_tie_kind kind;

	/* One of the routes. */
	struct prefix to;
	struct ip source;
	uint32_t table;
	uint32_t metric;
	bool partial; /* it is only for some sources or destinations, or one TOS */
	bool lost_address; /* of an IPv4 default route: its link has, perhaps the last */
	bool multipath;
	/* That route may have gone. Only a dump can tell whether another has taken its place. */
	bool stale;
};

/* A tie may outlast its routes, but no route is without its ties. */
struct route_ties {
	struct route_tie *items;
	size_t count;
	struct link_routes own;
	bool changed; /* a tie has come, gone or turned stale */
};

/* Both return 0 or a negative errno, after which ties may be missing. */
int route_ties_add(struct route_ties *ties, const struct ip_route *route);
/* Takes an event about a route, link, address or nexthop. */
int route_ties_follow(struct route_ties *ties, struct nlmsghdr *event);

bool route_ties_have(const struct route_ties *ties, int ifindex, enum route_tie_kind kind);
void route_ties_clear(struct route_ties *ties);
