/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct ip_address;
struct ip_route;
struct ip_routes;

/* The routes that belong in each link's baseline, for as long as they are few and plain and were
 * only ever added to. At any doubt a link's are unknown, until it goes down. No system calls. */
struct link_routes {
	struct routed_link *items;
	size_t count;
};

/* 0 or -ENOMEM. */
int link_routes_add(struct link_routes *all, const struct ip_route *route);
/* For any event about a route, before it is added: it may change or replace one that is held. */
void link_routes_doubt_route(struct link_routes *all, const struct ip_route *route);
/* For an address that was removed. */
void link_routes_doubt_address(struct link_routes *all, const struct ip_address *address);
/* For a link that is down or, with `gone`, has left. */
void link_routes_drop(struct link_routes *all, int ifindex, bool gone);

/* False: they are unknown, or memory ran out. */
bool link_routes_get(const struct link_routes *all, int ifindex, struct ip_routes *ret);
void link_routes_clear(struct link_routes *all);
