/* SPDX-License-Identifier: Apache-2.0 */
#include "model/route.h"

#include <linux/if_ether.h>
#include <linux/ipv6.h>
#include <linux/rtnetlink.h>
#include <sys/socket.h>

#include "base/array.h"
#include "vfplug.h"

#define IPV6_DEFAULT_METRIC 1024U
#define ADVMSS_MAX 65495U

const char *route_fault(const struct route *route)
{
	const struct ip on_link = { .family = route->via.family };

	if (route->table == RT_TABLE_LOCAL)
		return "is in the kernel's local table, 255; expected another table";
	if (route->table >= ROUTE_TABLE_PREFERRED &&
	    route->table < ROUTE_TABLE_FIRST_LINK + VFPLUG_INTERFACES_MAX)
		return "is in a table that vfplug fills; expected one outside 999 to 1063";
	if (route->scope > RT_SCOPE_HOST)
		return "has an unknown scope; expected 0 (global), 253 (link) or 254 (host)";
	if (route->scope >= RT_SCOPE_LINK && !ip_equal(&route->via, &on_link))
		return "has a gateway, which the scopes link and host rule out; remove one of them";
	if (route->mtu && (route->mtu < ETH_MIN_MTU || route->mtu > ETH_MAX_MTU))
		return "has an impossible mtu; expected 68 to 65535";
	if (route->mtu && route->mtu < IPV6_MIN_MTU && route->to.ip.family == AF_INET6)
		return "has an mtu that is too small for IPv6; expected at least 1280";
	if (route->advmss > ADVMSS_MAX)
		return "has an impossible advmss; expected at most 65495";
	return NULL;
}

bool route_is_default(const struct route *route)
{
	return route->to.length == 0 && !route->table;
}

static uint32_t unwritten_metric(const struct route *route)
{
	return route->to.ip.family == AF_INET6 ? IPV6_DEFAULT_METRIC : 0;
}

uint32_t route_metric(const struct route *route)
{
	return route->metric ? route->metric : unwritten_metric(route);
}

bool route_is_standby(const struct route *route)
{
	return route->metric > unwritten_metric(route);
}

bool addressing_has_family(const struct addressing *addressing, uint8_t family)
{
	for (size_t i = 0; i < addressing->address_count; i++)
		if (addressing->addresses[i].prefix.ip.family == family)
			return true;
	return false;
}

bool addressing_has_default(const struct addressing *addressing, uint8_t family)
{
	for (size_t i = 0; i < addressing->route_count; i++)
		if (route_is_default(&addressing->routes[i]) &&
		    addressing->routes[i].to.ip.family == family)
			return true;
	return false;
}

const struct route *addressing_preferred(const struct addressing *addressing, uint8_t family)
{
	const struct route *best = NULL;

	for (size_t i = 0; i < addressing->route_count; i++) {
		const struct route *route = &addressing->routes[i];

		if (route->preferred && route->to.ip.family == family &&
		    (!best || route_metric(route) < route_metric(best)))
			best = route;
	}
	return best;
}

int addressing_add_route(struct addressing *addressing, const struct route *route)
{
	return ARRAY_APPEND(addressing->routes, addressing->route_count, *route);
}

void addressing_drop_other_family(struct addressing *addressing)
{
	for (size_t i = addressing->route_count; i-- > 0;)
		if (!addressing_has_family(addressing, addressing->routes[i].to.ip.family))
			ARRAY_REMOVE(addressing->routes, addressing->route_count, i);
}

void addressing_drop_replaced(struct addressing *addressing, const struct addressing *policy)
{
	for (size_t i = addressing->route_count; i-- > 0;)
		if (route_is_default(&addressing->routes[i]) &&
		    addressing_has_default(policy, addressing->routes[i].to.ip.family))
			ARRAY_REMOVE(addressing->routes, addressing->route_count, i);
}
