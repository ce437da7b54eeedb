/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/ip/host_handover.h"

#include <linux/rtnetlink.h>
#include <sys/socket.h>

#include "base/error.h"
#include "kernel/ip/host_rules.h"
#include "kernel/ip/ip_address.h"
#include "kernel/ip/ip_route.h"
#include "kernel/link/link.h"
#include "model/route.h"

struct on_host {
	const struct link *link;
	struct ip_addresses addresses;
	struct ip_routes routes;
	struct host_rules rules;
};

static void on_host_clear(struct on_host *host)
{
	ip_addresses_clear(&host->addresses);
	ip_routes_clear(&host->routes);
	host_rules_clear(&host->rules);
}

static int take_address(const struct ip_address *found, struct addressing *addressing)
{
	struct address address = { .prefix = found->prefix };
	const struct ip *ip = &found->prefix.ip;

	if (ip_is_link_local(ip) || found->scope == RT_SCOPE_HOST ||
	    (ip->family == AF_INET6 && found->flags & (IFA_F_TEMPORARY | IFA_F_DADFAILED)))
		return 0;
	/* The route to a peer is among the link's routes. */
	if (found->peer.family && !ip_equal(&found->peer, ip))
		address.prefix.length = (uint8_t)(ip_size(ip) * 8);
	return ARRAY_APPEND(addressing->addresses, addressing->address_count, address);
}

/* A route to a cloud's link-local services would lead past whatever guards them on eth0. */
static bool is_wanted(const struct ip_route *route)
{
	return route->type == RTN_UNICAST && route->table != RT_TABLE_LOCAL &&
	       !ip_is_link_local(&route->to.ip) &&
	       (ip_route_is_lasting(route) || route->protocol == RTPROT_RA);
}

static bool is_in_own_table(const struct on_host *host, const struct ip_route *route)
{
	for (size_t i = 0; route->table != RT_TABLE_MAIN && i < host->rules.count; i++) {
		const struct host_rule *rule = &host->rules.items[i];

		if (rule->table == route->table && rule->family == route->to.ip.family &&
		    host_rule_is_for(rule, host->link->name, &host->addresses))
			return true;
	}
	return false;
}

/* The link's own traffic meets its own table first. */
static bool is_overridden(const struct on_host *host, const struct ip_route *route)
{
	for (size_t i = 0; route->table == RT_TABLE_MAIN && i < host->routes.count; i++)
		if (prefix_same_network(&host->routes.items[i].to, &route->to) &&
		    is_in_own_table(host, &host->routes.items[i]))
			return true;
	return false;
}

static bool comes_with_address(const struct addressing *addressing, const struct route *route)
{
	for (size_t i = 0; !route->table && !route->via.family && i < addressing->address_count;
	     i++)
		if (prefix_same_network(&addressing->addresses[i].prefix, &route->to))
			return true;
	return false;
}

static int take_route(const struct on_host *host, const struct ip_route *found,
		      struct addressing *addressing)
{
	const bool merged = found->table == RT_TABLE_MAIN || is_in_own_table(host, found);
	const bool usual_metric =
		found->to.ip.family == AF_INET6 && found->metric == IP_ROUTE_IPV6_METRIC;
	int r = 0;

	if (is_overridden(host, found))
		return 0;
	for (size_t i = 0; r == 0 && i < found->hop_count; i++) {
		const struct route route = {
			.to = found->to,
			.via = found->hops[i].gateway,
			.metric = usual_metric ? 0 : found->metric,
			.table = merged ? 0 : found->table,
			.scope = found->hops[i].gateway.family ? 0 : RT_SCOPE_LINK,
			.mtu = found->metrics[RTAX_MTU],
			.advmss = found->metrics[RTAX_ADVMSS],
		};

		if (found->hops[i].ifindex == host->link->ifindex && !route_fault(&route) &&
		    !comes_with_address(addressing, &route))
			r = addressing_add_route(addressing, &route);
	}
	return r;
}

/* That of the best default route, unless another's is in the address's subnet. */
static struct ip gateway_for(const struct addressing *addressing, const struct prefix *address)
{
	const struct route *best = NULL;
	bool best_is_near = false;

	for (size_t i = 0; i < addressing->route_count; i++) {
		const struct route *route = &addressing->routes[i];
		const bool near = prefix_contains(address, &route->via);

		if (!route_is_default(route) || route->via.family != address->ip.family)
			continue;
		if (!best || near > best_is_near ||
		    (near == best_is_near && route_metric(route) < route_metric(best))) {
			best = route;
			best_is_near = near;
		}
	}
	return best ? best->via : (struct ip){ 0 };
}

int host_handover_read(struct netlink *host, const struct link *link, struct addressing *addressing,
		       struct error *error)
{
	CLEANUP(on_host_clear) struct on_host found = { .link = link };
	int r = ip_addresses_read(host, link->ifindex, &found.addresses, error);

	if (r == 0)
		r = ip_routes_read(host, link->ifindex, is_wanted, &found.routes, error);
	if (r == 0)
		r = host_rules_read(host, &found.rules, error);
	if (r < 0)
		return r;
	for (size_t i = 0; r == 0 && i < found.addresses.count; i++)
		r = take_address(&found.addresses.items[i], addressing);
	for (size_t i = 0; r == 0 && i < found.routes.count; i++)
		r = take_route(&found, &found.routes.items[i], addressing);
	for (size_t i = 0; i < addressing->address_count; i++)
		addressing->addresses[i].gateway =
			gateway_for(addressing, &addressing->addresses[i].prefix);
	return r < 0 ? error_no_memory(error) : 0;
}
