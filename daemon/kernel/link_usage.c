/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/host_addressing.h"

#include <linux/rtnetlink.h>

#include "base/array.h"
#include "base/error.h"
#include "kernel/ip_address.h"
#include "kernel/ip_message.h"
#include "kernel/ip_nexthop.h"
#include "kernel/ip_route.h"

static bool add_once(int **ifindexes, size_t *count, int ifindex)
{
	int *slot;

	if (ifindex == 0)
		return true;
	for (size_t i = *count; i > 0; i--)
		if ((*ifindexes)[i - 1] == ifindex)
			return true;
	slot = array_add(ifindexes, count, sizeof(*slot));
	if (slot)
		*slot = ifindex;
	return slot;
}

static bool add_default(struct link_usage *usage, int ifindex)
{
	return add_once(&usage->default_route, &usage->default_route_count, ifindex);
}

static bool add_nexthop(struct link_usage *usage, const struct ip_nexthops *nexthops, uint32_t id)
{
	const struct ip_nexthop *nexthop = ip_nexthops_find(nexthops, id);

	if (!nexthop)
		return true;
	/* Groups do not nest. */
	for (size_t i = 0; i < nexthop->member_count; i++) {
		const struct ip_nexthop *member = ip_nexthops_find(nexthops, nexthop->members[i]);

		if (member && !add_default(usage, member->ifindex))
			return false;
	}
	return add_default(usage, nexthop->ifindex);
}

static bool is_default(const struct ip_route *route)
{
	return route->to.length == 0 && route->type == RTN_UNICAST;
}

static int read_default_routes(struct netlink *netlink, struct link_usage *usage,
			       struct error *error)
{
	CLEANUP(ip_nexthops_clear) struct ip_nexthops nexthops = { 0 };
	CLEANUP(ip_routes_clear) struct ip_routes routes = { 0 };
	int r = ip_routes_read(netlink, 0, is_default, &routes, error);

	if (r < 0)
		return r;
	for (size_t i = 0; i < routes.count; i++) {
		const struct ip_route *route = &routes.items[i];

		for (size_t j = 0; j < route->hop_count; j++)
			if (!add_default(usage, route->hops[j].ifindex))
				return error_no_memory(error);
		/* A route spells out its nexthop object unless nexthop_compat_mode is off. */
		if (route->hop_count > 0 || !route->nexthop_id)
			continue;
		r = nexthops.count ? 0 : ip_nexthops_read(netlink, &nexthops, error);
		if (r < 0)
			return r;
		if (!add_nexthop(usage, &nexthops, route->nexthop_id))
			return error_no_memory(error);
	}
	return 0;
}

static int read_addressed(struct netlink *netlink, struct link_usage *usage, struct error *error)
{
	CLEANUP(ip_addresses_clear) struct ip_addresses addresses = { 0 };
	const int r = ip_addresses_read(netlink, 0, &addresses, error);

	if (r < 0)
		return r;
	for (size_t i = 0; i < addresses.count; i++) {
		const struct ip_address *address = &addresses.items[i];

		if (!ip_is_link_local(&address->prefix.ip) &&
		    !add_once(&usage->addressed, &usage->addressed_count, address->ifindex))
			return error_no_memory(error);
	}
	return 0;
}

int link_usage_read(struct netlink *netlink, struct link_usage *ret, struct error *error)
{
	struct link_usage usage = { 0 };
	int r = read_default_routes(netlink, &usage, error);

	if (r == 0)
		r = read_addressed(netlink, &usage, error);
	if (r < 0) {
		link_usage_clear(&usage);
		return r;
	}
	*ret = usage;
	return 0;
}

void link_usage_clear(struct link_usage *usage)
{
	free(usage->default_route);
	free(usage->addressed);
	*usage = (struct link_usage){ 0 };
}
