/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/pod_addressing.h"

#include <linux/rtnetlink.h>
#include <sys/socket.h>

#include "base/error.h"
#include "base/settings.h"
#include "kernel/ip_message.h"
#include "kernel/ip_route.h"
#include "kernel/ip_rule.h"

/* Before the main table's rule. Fixed, so that the kernel knows a repeat for what it is. */
#define SOURCE_RULE_PRIORITY 1000U
#define IPV6_METRIC_ATTEMPTS 256U

struct routing {
	struct netlink *netlink;
	int ifindex;
	const struct addressing *addressing;
	uint32_t table;
};

static struct ip gateway_of(const struct addressing *addressing, const struct route *route)
{
	/* DHCP writes an on-link route as one through 0.0.0.0. */
	if (route->via.family)
		return ip_is_unspecified(&route->via) ? (struct ip){ 0 } : route->via;
	for (size_t i = 0; i < addressing->address_count; i++)
		if (addressing->addresses[i].gateway.family == route->to.ip.family)
			return addressing->addresses[i].gateway;
	return (struct ip){ 0 };
}

/* An address's own gateway is on the link even if it is in no subnet, as with a /32. */
static bool needs_onlink(const struct addressing *addressing, const struct ip *gateway)
{
	bool assigned = false;

	if (!gateway->family || (gateway->family == AF_INET6 && ip_is_link_local(gateway)))
		return false;
	for (size_t i = 0; i < addressing->address_count; i++) {
		if (prefix_contains(&addressing->addresses[i].prefix, gateway))
			return false;
		assigned = assigned || ip_equal(&addressing->addresses[i].gateway, gateway);
	}
	return assigned;
}

static bool has_route(const struct ip_routes *routes, const struct ip_route *wanted)
{
	for (size_t i = 0; i < routes->count; i++) {
		const struct ip_route *route = &routes->items[i];

		if (route->table == wanted->table && route->to.length == wanted->to.length &&
		    ip_equal(&route->to.ip, &wanted->to.ip) &&
		    route->metric - IP_ROUTE_IPV6_METRIC < IPV6_METRIC_ATTEMPTS &&
		    ip_route_has_hop(route, wanted->hops[0].ifindex, &wanted->hops[0].gateway))
			return true;
	}
	return false;
}

/* IPv6 merges routes with gateways and one metric into a multipath route, which would draw half of
 * the flows off the link that had the route first. The next free metric puts this one behind. */
static int add_behind_others(const struct routing *routing, struct ip_route *route,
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

/* Unlike elsewhere, a `via` of none means on-link here. `source` may be NULL. */
static int add_route(const struct routing *routing, const struct route *wanted,
		     const struct ip *source, struct error *error)
{
	struct ip_hop hop = {
		.ifindex = routing->ifindex,
		.gateway = wanted->via,
		.onlink = needs_onlink(routing->addressing, &wanted->via),
	};
	struct ip_route route = {
		.to = prefix_network(&wanted->to),
		.source = source ? *source : (struct ip){ 0 },
		.table = routing->table,
		.metric = wanted->metric,
		.type = RTN_UNICAST,
		.protocol = RTPROT_BOOT,
		.scope = hop.gateway.family ? RT_SCOPE_UNIVERSE : RT_SCOPE_LINK,
		.valid_until_sec = IP_FOREVER,
		.hops = &hop,
		.hop_count = 1,
	};
	int r;

	if (hop.gateway.family && hop.gateway.family != route.to.ip.family)
		return error_set(error, -EINVAL, "the route %s mixes IPv4 and IPv6",
				 ip_route_text(&route).text);
	if (hop.gateway.family == AF_INET6 && route.metric == 0)
		return add_behind_others(routing, &route, error);
	r = ip_route_add(routing->netlink, &route, NLM_F_APPEND, error);
	return r == -EEXIST ? 0 : r;
}

static int add_listed(const struct routing *routing, bool with_gateway, struct error *error)
{
	int r = 0;

	for (size_t i = 0; r == 0 && i < routing->addressing->route_count; i++) {
		struct route route = routing->addressing->routes[i];

		route.via = gateway_of(routing->addressing, &route);
		if ((route.via.family != 0) == with_gateway)
			r = add_route(routing, &route, NULL, error);
	}
	return r;
}

static int add_subnets(const struct routing *routing, struct error *error)
{
	int r = 0;

	for (size_t i = 0; r == 0 && i < routing->addressing->address_count; i++) {
		const struct prefix *prefix = &routing->addressing->addresses[i].prefix;

		r = add_route(routing, &(struct route){ .to = *prefix }, &prefix->ip, error);
	}
	return r;
}

static bool lists_default(const struct addressing *addressing, uint8_t family)
{
	for (size_t i = 0; i < addressing->route_count; i++)
		if (addressing->routes[i].to.length == 0 &&
		    addressing->routes[i].to.ip.family == family)
			return true;
	return false;
}

static int add_defaults_and_rules(const struct routing *routing, struct error *error)
{
	int r = 0;

	for (size_t i = 0; r == 0 && i < routing->addressing->address_count; i++) {
		const struct address *address = &routing->addressing->addresses[i];
		const struct ip *ip = &address->prefix.ip;
		const struct route route = { .to.ip.family = ip->family, .via = address->gateway };
		const struct ip_rule rule = {
			.from = { .ip = *ip, .length = (uint8_t)(ip_size(ip) * 8) },
			.table = routing->table,
			.priority = SOURCE_RULE_PRIORITY,
		};

		if (route.via.family && !lists_default(routing->addressing, ip->family))
			r = add_route(routing, &route, NULL, error);
		if (r == 0)
			r = ip_rule_add(routing->netlink, &rule, error);
	}
	return r;
}

int pod_routes_add(struct netlink *netlink, int ifindex, const struct addressing *addressing,
		   uint32_t table, struct error *error)
{
	const struct routing routing = {
		.netlink = netlink,
		.ifindex = ifindex,
		.addressing = addressing,
		.table = table ? table : RT_TABLE_MAIN,
	};
	int r = table ? add_subnets(&routing, error) : 0;

	/* A gateway must be reachable before a route can name it. */
	if (r == 0)
		r = add_listed(&routing, false, error);
	if (r == 0)
		r = add_listed(&routing, true, error);
	if (r == 0 && table)
		r = add_defaults_and_rules(&routing, error);
	return r;
}

int pod_rules_remove(struct netlink *netlink, uint32_t table, struct error *error)
{
	return table ? ip_rules_remove(netlink, table, error) : 0;
}
