/* SPDX-License-Identifier: Apache-2.0 */
/* Giving the kernel a link's routes. */
#include <linux/rtnetlink.h>
#include <sys/socket.h>

#include "base/array.h"
#include "base/error.h"
#include "kernel/ip/ip_message.h"
#include "kernel/ip/ip_route.h"
#include "kernel/ip/pod_routing.h"
#include "model/route.h"

#define IPV6_METRIC_ATTEMPTS 256U

/* A gateway counts as on the link even if it is in no subnet, as with a /32. */
static bool needs_onlink(const struct addressing *addressing, const struct ip *gateway)
{
	if (!gateway->family || (gateway->family == AF_INET6 && ip_is_link_local(gateway)))
		return false;
	for (size_t i = 0; i < addressing->address_count; i++)
		if (prefix_contains(&addressing->addresses[i].prefix, gateway))
			return false;
	return true;
}

static bool has_route(const struct ip_routes *routes, const struct ip_route *wanted)
{
	for (size_t i = 0; wanted->hop_count > 0 && i < routes->count; i++) {
		const struct ip_route *route = &routes->items[i];

		if (route->table == wanted->table && prefix_equal(&route->to, &wanted->to) &&
		    route->metric - IP_ROUTE_IPV6_METRIC < IPV6_METRIC_ATTEMPTS &&
		    ip_route_has_hop(route, wanted->hops[0].ifindex, &wanted->hops[0].gateway))
			return true;
	}
	return false;
}

/* IPv6 merges routes with gateways and one metric into a multipath route, which would draw half of
 * the flows off the link that had the route first. The next free metric puts this one behind. */
static int add_behind_others(const struct pod_routing *routing, struct ip_route *route,
			     struct error *error)
{
	CLEANUP(ip_routes_clear) struct ip_routes present = { 0 };
	int r = ip_routes_read(routing->netlink, routing->ifindex, ip_route_has_gateway, &present,
			       error);

	if (r < 0 || has_route(&present, route))
		return r;
	r = -EEXIST;
	for (uint32_t i = 0; r == -EEXIST && i < IPV6_METRIC_ATTEMPTS; i++) {
		route->metric = IP_ROUTE_IPV6_METRIC + i;
		r = ip_route_add(routing->netlink, route, NLM_F_EXCL, error);
	}
	return r;
}

static void lower_limit(uint32_t *limit, uint32_t value)
{
	if (value && (!*limit || value < *limit))
		*limit = value;
}

/* The kernel keeps one MTU and MSS for all the hops, so it gets the smallest. */
static int add_hop(const struct pod_routing *routing, const struct route *wanted,
		   struct ip_route *route, struct error *error)
{
	struct ip_hop *hop;

	lower_limit(&route->metrics[RTAX_MTU], wanted->mtu);
	lower_limit(&route->metrics[RTAX_ADVMSS], wanted->advmss);
	if (ip_route_has_hop(route, routing->ifindex, &wanted->via))
		return 0;
	hop = ARRAY_ADD(route->hops, route->hop_count);
	if (!hop)
		return error_no_memory(error);
	hop->ifindex = routing->ifindex;
	hop->gateway = wanted->via;
	hop->onlink = needs_onlink(routing->assigned, &wanted->via);
	if (hop->gateway.family && hop->gateway.family != route->to.ip.family)
		return error_set(error, -EINVAL, "the route %s mixes IPv4 and IPv6",
				 ip_route_text(route).text);
	return 0;
}

/* Whether they are hops of one route. */
static bool share_flows(const struct route *a, const struct route *b)
{
	return a->table == b->table && prefix_same_network(&a->to, &b->to) &&
	       route_metric(a) == route_metric(b) && !a->via.family == !b->via.family;
}

/* Adds the first of the routes, with the hops of all that share its flows. */
static int add_route(const struct pod_routing *routing, const struct route *wanted, size_t count,
		     const struct ip *source, struct error *error)
{
	const uint8_t scope = wanted->via.family ? RT_SCOPE_UNIVERSE : RT_SCOPE_LINK;
	CLEANUP(ip_route_clear)
	struct ip_route route = {
		.to = prefix_network(&wanted->to),
		.source = source ? *source : (struct ip){ 0 },
		.table = wanted->table,
		.metric = wanted->metric,
		.type = RTN_UNICAST,
		.protocol = RTPROT_BOOT,
		.scope = wanted->scope ? (uint8_t)wanted->scope : scope,
		.valid_until_sec = IP_FOREVER,
	};
	int r = add_hop(routing, wanted, &route, error);

	for (size_t i = 1; r == 0 && i < count; i++)
		if (share_flows(wanted, &wanted[i]))
			r = add_hop(routing, &wanted[i], &route, error);
	if (r < 0)
		return r;
	if (wanted->via.family == AF_INET6 && route.metric == 0)
		return add_behind_others(routing, &route, error);
	r = ip_route_add(routing->netlink, &route, NLM_F_APPEND, error);
	return r == -EEXIST ? 0 : r;
}

static int add_listed(const struct pod_routing *routing, const struct addressing *list,
		      bool with_gateway, struct error *error)
{
	int r = 0;

	for (size_t i = 0; r == 0 && i < list->route_count; i++) {
		const struct route *route = &list->routes[i], *first = list->routes;

		while (!share_flows(first, route))
			first++;
		if (first == route && (route->via.family != 0) == with_gateway)
			r = add_route(routing, route, list->route_count - i, NULL, error);
	}
	return r;
}

/* The table of that address gets each of the link's subnets of its family. */
static int list_subnets(const struct pod_routing *routing, size_t index, struct addressing *list)
{
	const struct addressing *assigned = routing->assigned;
	const uint32_t table = pod_source_table(routing, index);
	int r = 0;

	for (size_t i = 0; r == 0 && i < assigned->address_count; i++) {
		const struct route subnet = { .to = assigned->addresses[i].prefix, .table = table };

		if (subnet.to.ip.family == assigned->addresses[index].prefix.ip.family &&
		    (i == index || pod_source_table(routing, i) != table))
			r = ARRAY_APPEND(list->routes, list->route_count, subnet);
	}
	return r;
}

int pod_subnets_list(const struct pod_routing *routing, struct addressing *list)
{
	int r = 0;

	if (routing->settings->source_routing)
		for (size_t i = 0; r == 0 && i < routing->assigned->address_count; i++)
			r = list_subnets(routing, i, list);
	return r;
}

int pod_routes_add(const struct pod_routing *routing, struct error *error)
{
	CLEANUP(addressing_clear) struct addressing list = { 0 };
	CLEANUP(addressing_clear) struct addressing subnets = { 0 };
	int r = 0;

	if (pod_tables_list(routing, &list) < 0 || pod_subnets_list(routing, &subnets) < 0)
		return error_no_memory(error);
	for (size_t i = 0; r == 0 && i < subnets.route_count; i++)
		r = add_route(routing, &subnets.routes[i], 1, &subnets.routes[i].to.ip, error);
	/* A gateway must be reachable before a route can name it. */
	if (r == 0)
		r = add_listed(routing, &list, false, error);
	return r < 0 ? r : add_listed(routing, &list, true, error);
}
