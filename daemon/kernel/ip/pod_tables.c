/* SPDX-License-Identifier: Apache-2.0 */
/* Which table, gateway and metric each route of a link gets. */
#include <linux/rtnetlink.h>
#include <sys/socket.h>

#include "base/array.h"
#include "kernel/ip/ip_message.h"
#include "kernel/ip/pod_routing.h"
#include "model/route.h"
#include "vfplug.h"

/* Above the metrics that runtimes give the primary interface's default route. Docker adds that
 * route after the hook, and fails if its metric is taken. */
#define BEHIND_PRIMARY_METRIC 2048U

static bool has_on_link_route(const struct addressing *addressing, const struct ip *ip)
{
	for (size_t i = 0; i < addressing->route_count; i++)
		if (!addressing->routes[i].via.family &&
		    prefix_contains(&addressing->routes[i].to, ip))
			return true;
	return false;
}

/* The address may yet come from a router's advertisement or, with none set, from the workload. */
static bool works_without_address(const struct addressing *addressing, const struct route *route)
{
	if (route->via.family == AF_INET6 && ip_is_link_local(&route->via))
		return true;
	return addressing->address_count == 0 &&
	       (!route->via.family || has_on_link_route(addressing, &route->via));
}

void pod_routes_prune(struct addressing *addressing)
{
	for (size_t i = addressing->route_count; i-- > 0;) {
		struct route *route = &addressing->routes[i];

		if (addressing_has_family(addressing, route->to.ip.family))
			continue;
		route->preferred = false;
		if (!works_without_address(addressing, route))
			ARRAY_REMOVE(addressing->routes, addressing->route_count, i);
	}
}

/* `source` is the address that the route is for, or NULL. */
static struct ip gateway_of(const struct addressing *addressing, const struct address *source,
			    const struct route *route)
{
	/* DHCP writes an on-link route as one through 0.0.0.0. */
	if (route->via.family || route->scope >= RT_SCOPE_LINK)
		return ip_is_unspecified(&route->via) ? (struct ip){ 0 } : route->via;
	if (source && source->gateway.family)
		return source->gateway;
	for (size_t i = 0; i < addressing->address_count; i++)
		if (addressing->addresses[i].gateway.family == route->to.ip.family)
			return addressing->addresses[i].gateway;
	return (struct ip){ 0 };
}

static void raise_metric(struct route *route, uint32_t amount)
{
	const uint32_t metric = route_metric(route);

	route->metric = metric > UINT32_MAX - amount ? UINT32_MAX : metric + amount;
}

/* By its metric and then its link's position, since links attach side by side. */
static uint32_t rank_of(const struct route *route, uint32_t position)
{
	const uint32_t metric = route_metric(route), max = UINT32_MAX / VFPLUG_INTERFACES_MAX;

	return (metric < max ? metric : max) * VFPLUG_INTERFACES_MAX + position;
}

static bool rivals_primary(const struct addressing *addressing, uint8_t family)
{
	for (size_t i = 0; i < addressing->route_count; i++) {
		const struct route *route = &addressing->routes[i];

		if (route_is_default(route) && route->to.ip.family == family && !route->preferred &&
		    !route_is_standby(route))
			return true;
	}
	return false;
}

/* For all traffic. Default routes go behind the primary interface's together, in their order. */
static int list_common(const struct pod_routing *routing, struct addressing *list)
{
	const struct addressing *assigned = routing->assigned;
	int r = 0;

	for (size_t i = 0; r == 0 && i < assigned->route_count; i++) {
		struct route route = assigned->routes[i];

		route.via = gateway_of(assigned, NULL, &route);
		if (routing->settings->options.vrf.table) {
			route.table = route.table ?: routing->settings->options.vrf.table;
		} else if (route.preferred) {
			route.table = ROUTE_TABLE_PREFERRED;
			route.metric = rank_of(&route, routing->position);
		} else if (route_is_default(&route)) {
			if (routing->settings->source_routing)
				continue;
			if (rivals_primary(assigned, route.to.ip.family))
				raise_metric(&route, BEHIND_PRIMARY_METRIC + routing->position);
		} else if (routing->settings->source_routing && routing->position > 0 &&
			   !route.metric) {
			/* Behind the same route of an earlier link, which may attach later. */
			raise_metric(&route, routing->position);
		}
		if (!route.table)
			route.table = RT_TABLE_MAIN;
		r = addressing_add_route(list, &route);
	}
	return r;
}

static bool is_gateway_of(const struct address *address, const struct ip *gateway)
{
	return gateway->family &&
	       (prefix_contains(&address->prefix, gateway) || ip_equal(&address->gateway, gateway));
}

/* Whether the gateway belongs to another of the link's subnets. */
static bool is_foreign(const struct addressing *addressing, const struct address *source,
		       const struct ip *gateway)
{
	if (is_gateway_of(source, gateway))
		return false;
	for (size_t i = 0; i < addressing->address_count; i++)
		if (is_gateway_of(&addressing->addresses[i], gateway))
			return true;
	return false;
}

static bool has_route_to(const struct addressing *list, const struct prefix *to)
{
	for (size_t i = 0; i < list->route_count; i++)
		if (prefix_same_network(&list->routes[i].to, to))
			return true;
	return false;
}

/* For traffic from one address. Another subnet's gateway serves only where its own has no route. */
static int list_for_source(const struct addressing *assigned, const struct address *source,
			   uint32_t table, struct addressing *list)
{
	CLEANUP(addressing_clear) struct addressing foreign = { 0 };
	CLEANUP(addressing_clear) struct addressing own = { 0 };
	const struct route by_gateway = {
		.to.ip.family = source->prefix.ip.family,
		.via = source->gateway,
		.table = table,
	};
	int r = 0;

	for (size_t i = 0; r == 0 && i < assigned->route_count; i++) {
		struct route route = assigned->routes[i];

		if (route.table || route.to.ip.family != source->prefix.ip.family)
			continue;
		route.table = table;
		route.via = gateway_of(assigned, source, &route);
		r = addressing_add_route(is_foreign(assigned, source, &route.via) ? &foreign : &own,
					 &route);
	}
	if (r == 0 && by_gateway.via.family && !has_route_to(&own, &by_gateway.to))
		r = addressing_add_route(&own, &by_gateway);
	for (size_t i = 0; r == 0 && i < foreign.route_count; i++)
		if (!has_route_to(&own, &foreign.routes[i].to))
			r = addressing_add_route(list, &foreign.routes[i]);
	return r < 0 ? r : addressing_add_all(list, &own);
}

/* Addresses with one subnet and gateway share the table of the first of them. */
static size_t first_alike(const struct address *addresses, size_t index)
{
	size_t i = 0;

	while (!prefix_same_network(&addresses[i].prefix, &addresses[index].prefix) ||
	       !ip_equal(&addresses[i].gateway, &addresses[index].gateway))
		i++;
	return i;
}

uint32_t pod_source_table(const struct pod_routing *routing, size_t index)
{
	struct address *addresses = routing->assigned->addresses;
	const size_t first = first_alike(addresses, index);
	const struct addressing earlier = { .addresses = addresses, .address_count = first };
	const bool further = addressing_has_family(&earlier, addresses[index].prefix.ip.family);

	return ROUTE_TABLE_FIRST_LINK * (further ? (uint32_t)first + 1 : 1) + routing->position;
}

int pod_tables_list(const struct pod_routing *routing, struct addressing *list)
{
	const struct addressing *assigned = routing->assigned;
	int r = list_common(routing, list);

	if (!routing->settings->source_routing)
		return r;
	for (size_t i = 0; r == 0 && i < assigned->address_count; i++)
		if (first_alike(assigned->addresses, i) == i)
			r = list_for_source(assigned, &assigned->addresses[i],
					    pod_source_table(routing, i), list);
	return r;
}
