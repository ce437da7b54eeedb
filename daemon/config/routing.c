/* SPDX-License-Identifier: Apache-2.0 */
#include "config/routing.h"

#include <sys/socket.h>

#include "base/text.h"
#include "config/config.h"
#include "config/schema.h"
#include "model/route.h"

/* The entry of a list in a map. It must be there. */
static struct value entry_of(const struct value *map, const char *key, size_t index)
{
	return value_with(map, node_at(node_find(map->node, key)->value, index));
}

static bool is_undecided(const struct value *entry, const struct route *route)
{
	return route_is_default(route) && !node_find(entry->node, "preferred");
}

/* Source routing and a standby's metric each give a default route another purpose. */
static void prefer_defaults(const struct value *value, struct settings *settings)
{
	for (size_t i = 0; i < settings->addressing.route_count; i++) {
		const struct value entry = entry_of(value, "routes", i);
		struct route *route = &settings->addressing.routes[i];

		if (is_undecided(&entry, route))
			route->preferred = !settings->source_routing && !route_is_standby(route);
	}
}

/* One that stands by for a preferred route is preferred too. */
static int settle_standby(const struct value *entry, struct settings *settings, struct route *route)
{
	route->preferred = addressing_preferred(&settings->addressing, route->to.ip.family);
	if (route->preferred)
		return 0;
	return value_warn(
		entry,
		"with %s, the route to %s %s; add preferred: true to make it the workload's default route, or preferred: false to leave it so",
		settings->source_routing ? "sourceRouting" : "its metric",
		prefix_text(&route->to).text,
		settings->source_routing ? "serves only this interface's own traffic"
					 : "stays behind the primary interface's");
}

static int warn_without_address(const struct value *entry, const struct interface *interface,
				const struct route *route)
{
	const struct settings *settings = &interface->settings;

	if (settings->ipam || interface->request.allow_addresses ||
	    addressing_has_family(&settings->addressing, route->to.ip.family) ||
	    (settings->addressing.address_count == 0 && !route->via.family && !route->preferred))
		return 0;
	return value_warn(
		entry,
		"the interface has no IPv%d address for the route to %s; add one to addresses",
		route->to.ip.family == AF_INET ? 4 : 6, prefix_text(&route->to).text);
}

static int warn_of_ipam_default(const struct value *entry, const struct settings *settings)
{
	const struct node_pair *dst = node_find(entry->node, "dst"),
			       *gw = node_find(entry->node, "gw");
	char via[sizeof(struct net_text) + 16] = "";
	struct prefix to;
	struct ip gateway;

	if (!dst || dst->value->kind != NODE_SCALAR || prefix_parse(dst->value->text, &to) < 0 ||
	    to.length > 0 || node_find(entry->node, "table") ||
	    addressing_has_default(&settings->addressing, to.ip.family))
		return 0;
	if (gw && gw->value->kind == NODE_SCALAR && ip_parse(gw->value->text, &gateway) == 0)
		TEXT_FORMAT(via, ", via: \"%s\"", ip_text(&gateway).text);
	return value_warn(
		entry,
		"the route to %s under ipam stays behind the primary interface's default route; to go before it, write routes: [{to: %s%s%s}] beside ipam instead",
		prefix_text(&to).text, to.ip.family == AF_INET ? "default" : "\"::/0\"", via,
		settings->source_routing ? ", preferred: true" : "");
}

static int warn_of_ipam(const struct value *value, const struct settings *settings)
{
	const struct value ipam = value_with(value, node_find(value->node, "ipam")->value);
	const struct node_pair *routes = node_find(ipam.node, "routes");
	int r = 0;

	for (size_t i = 0; r == 0 && routes && i < node_length(routes->value); i++) {
		const struct value entry = entry_of(&ipam, "routes", i);

		r = warn_of_ipam_default(&entry, settings);
	}
	return r;
}

static int warn_of_kept_ranges(const struct value *value, const struct settings *settings)
{
	for (size_t i = 0; i < settings->kept_range_count; i++) {
		const struct value entry = entry_of(value, "keepOnPrimary", i);
		const struct prefix *range = &settings->kept_ranges[i];

		if (!addressing_preferred(&settings->addressing, range->ip.family))
			return value_warn(
				&entry,
				"keepOnPrimary has no effect on %s, since routes has no preferred IPv%d default route; add one, or remove the range",
				prefix_text(range).text, range->ip.family == AF_INET ? 4 : 6);
	}
	return 0;
}

int config_settle_routing(const struct value *value, struct interface *interface)
{
	struct settings *settings = &interface->settings;
	int r = 0;

	prefer_defaults(value, settings);
	for (size_t i = 0; r == 0 && i < settings->addressing.route_count; i++) {
		const struct value entry = entry_of(value, "routes", i);
		struct route *route = &settings->addressing.routes[i];

		if (is_undecided(&entry, route) && !route->preferred)
			r = settle_standby(&entry, settings, route);
		if (r == 0)
			r = warn_without_address(&entry, interface, route);
	}
	if (r == 0 && settings->ipam)
		r = warn_of_ipam(value, settings);
	return r < 0 ? r : warn_of_kept_ranges(value, settings);
}
