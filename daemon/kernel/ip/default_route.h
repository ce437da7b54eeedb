/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct error;
struct ip_addresses;
struct ip_nexthops;
struct link;
struct netlink;
struct route_tie;
struct route_ties;

/* Whether the host could do without a link's default route. */
struct default_route_query {
	struct netlink *host;
	const struct route_ties *ties;
	const struct ip_nexthops *nexthops;
	const struct link *link;
	const struct ip_addresses *addresses; /* the link's */
	bool *doubtful; /* set if the answer could differ without stale ties */
};

/* It can if the table has a strictly better one on another uplink that works, or if main has one
 * and rules send only the link's own traffic to the table. Then `reason` is left alone, and else it
 * says why not. */
int default_route_judge(const struct default_route_query *query, const struct route_tie *tie,
			char *reason, size_t size, struct error *error);
