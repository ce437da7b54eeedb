/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/ip/link_routes.h"

#include <linux/rtnetlink.h>
#include <sys/socket.h>

#include "base/array.h"
#include "kernel/ip/ip_address.h"
#include "kernel/ip/ip_message.h"
#include "kernel/ip/ip_route.h"

#define ROUTES_MAX 32

struct routed_link {
	int ifindex;
	bool unknown;
	bool outlasts_down; /* a local route does, and so does a hop, which is then only dead */
	struct ip_routes routes; /* each has one hop */
};

static struct routed_link *find(const struct link_routes *all, int ifindex)
{
	for (size_t i = all->count; i-- > 0;)
		if (all->items[i].ifindex == ifindex)
			return &all->items[i];
	return NULL;
}

static void doubt(struct routed_link *link)
{
	link->unknown = true;
	ip_routes_clear(&link->routes);
}

static bool has_destination(const struct routed_link *link, const struct ip_route *route)
{
	for (size_t i = 0; i < link->routes.count; i++) {
		const struct ip_route *held = &link->routes.items[i];

		if (held->table == route->table && prefix_equal(&held->to, &route->to))
			return true;
	}
	return false;
}

/* The others can change with no event. */
static bool is_plain(const struct ip_route *route)
{
	return route->hop_count == 1 && !route->nexthop_id &&
	       route->valid_until_sec == IP_FOREVER &&
	       !(route->to.ip.family == AF_INET6 && route->metrics[RTAX_MTU]);
}

int link_routes_add(struct link_routes *all, const struct ip_route *route)
{
	for (size_t i = 0; ip_route_is_lasting(route) && i < route->hop_count; i++) {
		struct routed_link *link = find(all, route->hops[i].ifindex);

		if (!link)
			link = ARRAY_ADD(all->items, all->count);
		if (!link)
			return -ENOMEM;
		link->ifindex = route->hops[i].ifindex;
		link->outlasts_down |= route->type != RTN_UNICAST ||
				       route->scope == RT_SCOPE_HOST || route->hop_count > 1;
		if (link->unknown || !is_plain(route) || link->routes.count == ROUTES_MAX ||
		    has_destination(link, route) || ip_routes_append(&link->routes, route) < 0)
			doubt(link);
	}
	return 0;
}

void link_routes_doubt_route(struct link_routes *all, const struct ip_route *route)
{
	for (size_t i = 0; i < all->count; i++)
		if (has_destination(&all->items[i], route))
			doubt(&all->items[i]);
}

void link_routes_doubt_address(struct link_routes *all, const struct ip_address *address)
{
	for (size_t i = 0; i < all->count; i++) {
		struct routed_link *link = &all->items[i];

		if (link->ifindex == address->ifindex)
			doubt(link);
		for (size_t k = 0; k < link->routes.count; k++)
			if (ip_equal(&link->routes.items[k].source, &address->prefix.ip))
				doubt(link);
	}
}

void link_routes_drop(struct link_routes *all, int ifindex, bool gone)
{
	struct routed_link *link = find(all, ifindex);

	if (!link)
		return;
	doubt(link);
	if (gone || !link->outlasts_down)
		ARRAY_REMOVE(all->items, all->count, (size_t)(link - all->items));
}

bool link_routes_get(const struct link_routes *all, int ifindex, struct ip_routes *ret)
{
	const struct routed_link *link = find(all, ifindex);
	struct ip_routes routes = { 0 };

	if (link && link->unknown)
		return false;
	for (size_t i = 0; link && i < link->routes.count; i++) {
		if (ip_routes_append(&routes, &link->routes.items[i]) == 0)
			continue;
		ip_routes_clear(&routes);
		return false;
	}
	*ret = routes;
	return true;
}

void link_routes_clear(struct link_routes *all)
{
	for (size_t i = 0; i < all->count; i++)
		ip_routes_clear(&all->items[i].routes);
	free(all->items);
	*all = (struct link_routes){ 0 };
}
