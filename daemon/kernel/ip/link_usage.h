/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct error;
struct link;
struct links;
struct netlink;

#define HOST_USE_SIZE 200

/* A link whose move would cost the host something that a release could not put back. */
struct link_hold {
	int ifindex;
	int other; /* only if this link may be leased too; 0: in any case */
	char reason[HOST_USE_SIZE];
};

/* What the host does with its links, by ifindex. The lists are malloc'ed. */
struct link_usage {
	int *default_route; /* in any table and family, through multipath and nexthop objects too */
	size_t default_route_count;
	/* For each of those that matters: why the host needs the route, or with an empty reason,
	 * that it does not. */
	struct link_hold *verdicts;
	size_t verdict_count;
	int *addressed; /* with an address that is not link-local */
	size_t addressed_count;
	struct link_hold *holds;
	size_t hold_count;
};

/* It is exact for the links that `matters` accepts, and reads no other's addresses. */
int link_usage_read(struct netlink *host, const struct links *links,
		    bool (*matters)(const struct link *link, const void *userdata),
		    const void *userdata, struct link_usage *ret, struct error *error);
void link_usage_clear(struct link_usage *usage);
