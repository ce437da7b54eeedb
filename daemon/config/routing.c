/* SPDX-License-Identifier: Apache-2.0 */
#include "config/sections.h"

#include <sys/socket.h>

#include "base/text.h"
#include "model/route.h"

static bool is_undecided(const struct node *entry, const struct route *route)
{
	return route_is_default(route) && !node_find(entry, "preferred");
}

/* Source routing and a standby's metric each give a default route another purpose. */
static void prefer_defaults(const struct value *value, struct settings *settings)
{
	for (size_t i = 0; i < settings->addressing.route_count; i++) {
		const struct node *entry = node_at(node_get(value->node, "routes"), i);
		struct route *route = &settings->addressing.routes[i];

		if (is_undecided(entry, route))
			route->preferred = !settings->source_routing && !route_is_standby(route);
	}
}

/* One that stands by for a preferred route is preferred too. */
static int settle_standby(const struct draft *draft, const struct node *entry,
			  struct settings *settings, struct route *route)
{
	route->preferred = addressing_preferred(&settings->addressing, route->to.ip.family);
	if (route->preferred)
		return 0;
	return draft_warn(
		draft, entry,
		"with %s, the route to %s %s; add preferred: true to make it the workload's default route, or preferred: false to leave it so",
		settings->source_routing ? "sourceRouting" : "its metric",
		prefix_text(&route->to).text,
		settings->source_routing ? "serves only this interface's own traffic"
					 : "stays behind the primary interface's");
}

static int warn_without_address(const struct draft *draft, const struct node *entry,
				const struct interface *interface, const struct route *route)
{
	const struct settings *settings = &interface->settings;

	if (settings->ipam || settings->inherit_addresses || interface->request.allow_addresses ||
	    addressing_has_family(&settings->addressing, route->to.ip.family) ||
	    (settings->addressing.address_count == 0 && !route->via.family && !route->preferred))
		return 0;
	return draft_warn(
		draft, entry,
		"the interface has no IPv%d address for the route to %s; add one to addresses",
		route->to.ip.family == AF_INET ? 4 : 6, prefix_text(&route->to).text);
}

static int warn_of_ipam_default(const struct draft *draft, const struct node *entry,
				const struct settings *settings)
{
	char via[sizeof(struct net_text) + 16] = "";
	struct prefix to;
	struct ip gateway;

	if (prefix_parse(node_text(node_get(entry, "dst")), &to) < 0 || to.length > 0 ||
	    node_find(entry, "table") ||
	    addressing_has_default(&settings->addressing, to.ip.family))
		return 0;
	if (ip_parse(node_text(node_get(entry, "gw")), &gateway) == 0)
		TEXT_FORMAT(via, ", via: \"%s\"", ip_text(&gateway).text);
	return draft_warn(
		draft, entry,
		"the route to %s under ipam stays behind the primary interface's default route; to go before it, write routes: [{to: %s%s%s}] beside ipam instead",
		prefix_text(&to).text, to.ip.family == AF_INET ? "default" : "\"::/0\"", via,
		settings->source_routing ? ", preferred: true" : "");
}

/* The server is not asked about an address that a pod chose. */
static int warn_of_requests(const struct value *value, const struct interface *interface)
{
	const struct addressing *own = &interface->settings.addressing;
	const struct node *ipam = node_get(value->node, "ipam");
	bool lacking = !node_find(value->node, "routes") && !node_find(ipam, "routes");

	for (size_t i = 0; i < own->route_count; i++)
		lacking |= !own->routes[i].via.family && !own->routes[i].scope;
	if (!lacking || !interface->request.allow_addresses ||
	    !text_equal(node_text(node_get(ipam, "type")), "dhcp"))
		return 0;
	return draft_warn(
		value->draft, ipam,
		"a pod that asks for its address gets none of the DHCP server's routes, nor its gateway; write them in routes, each with via or scope: link, or write routes: []");
}

static int warn_of_kept_ranges(const struct value *value, const struct settings *settings)
{
	for (size_t i = 0; i < settings->kept_range_count; i++) {
		const struct node *entry = node_at(node_get(value->node, "keepOnPrimary"), i);
		const struct prefix *range = &settings->kept_ranges[i];

		if (!addressing_preferred(&settings->addressing, range->ip.family))
			return draft_warn(
				value->draft, entry,
				"keepOnPrimary has no effect on %s, since routes has no preferred IPv%d default route; add one, or remove the range",
				prefix_text(range).text, range->ip.family == AF_INET ? 4 : 6);
	}
	return 0;
}

int config_settle_routing(const struct value *value, struct interface *interface)
{
	const struct node *ipam_routes = node_get(node_get(value->node, "ipam"), "routes");
	struct settings *settings = &interface->settings;
	/* In a VRF no route competes with the primary interface's. */
	const bool competes = !settings->options.vrf.table;
	int r = 0;

	if (competes)
		prefer_defaults(value, settings);
	for (size_t i = 0; r == 0 && i < settings->addressing.route_count; i++) {
		const struct node *entry = node_at(node_get(value->node, "routes"), i);
		struct route *route = &settings->addressing.routes[i];

		if (competes && is_undecided(entry, route) && !route->preferred)
			r = settle_standby(value->draft, entry, settings, route);
		if (r == 0)
			r = warn_without_address(value->draft, entry, interface, route);
	}
	for (size_t i = 0; competes && r == 0 && i < node_length(ipam_routes); i++)
		r = warn_of_ipam_default(value->draft, node_at(ipam_routes, i), settings);
	if (r == 0)
		r = warn_of_requests(value, interface);
	return r < 0 ? r : warn_of_kept_ranges(value, settings);
}
