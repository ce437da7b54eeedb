/* SPDX-License-Identifier: Apache-2.0 */
#include "config/addresses.h"

#include <sys/socket.h>

#include "base/array.h"
#include "base/settings.h"
#include "config/scalar.h"

static bool is_unicast(const struct ip *ip)
{
	const struct ip unspecified = { .family = ip->family };

	return !ip_equal(ip, &unspecified) && ip->bytes[0] != 0xff &&
	       (ip->family != AF_INET || (ip->bytes[0] & 0xf0) != 0xe0);
}

int config_add_address(const struct value *value, void *target)
{
	struct addressing *addressing = target;
	struct address *address = ARRAY_ADD(addressing->addresses, addressing->address_count);

	if (!address)
		return error_no_memory(value->error);
	if (prefix_parse(value_text(value), &address->prefix) < 0 ||
	    !is_unicast(&address->prefix.ip))
		return value_expected(
			value,
			"a unicast address with its prefix length, such as 192.0.2.10/24 or 2001:db8::10/64");
	return 0;
}

/* "default" leaves the family open. */
static int read_destination(const struct value *value, void *target)
{
	struct prefix *to = target, network;

	if (node_words_match(value_text(value), "default"))
		return 0;
	if (prefix_parse(value_text(value), to) < 0)
		return value_expected(value, "a network such as 198.51.100.0/24, or default");
	network = prefix_network(to);
	if (!ip_equal(&network.ip, &to->ip))
		return value_refuse(
			value, "%s has host bits set; expected the network %s, or the host %s/%zu",
			prefix_text(to).text, prefix_text(&network).text, ip_text(&to->ip).text,
			ip_size(&to->ip) * 8);
	return 0;
}

static int read_gateway(const struct value *value, void *target)
{
	if (ip_parse(value_text(value), target) < 0 || !is_unicast(target))
		return value_expected(value, "a gateway's address, such as 192.0.2.1");
	return 0;
}

/* dst and gw are CNI's words. */
static const struct field route_fields[] = {
	{ "to", read_destination, .offset = offsetof(struct route, to) },
	{ "dst", read_destination, .offset = offsetof(struct route, to) },
	{ "via", read_gateway, .offset = offsetof(struct route, via) },
	{ "gw", read_gateway, .offset = offsetof(struct route, via) },
	{ "metric", scalar_read_number, offsetof(struct route, metric), .max = UINT32_MAX },
	{ 0 },
};

static int read_route_map(const struct value *value, struct route *route)
{
	const struct node *map = value->node;
	const int r = schema_read(value, route_fields, route);

	if (r < 0)
		return r;
	if (node_find(map, "to") && node_find(map, "dst"))
		return value_refuse_key(value, "dst", "dst means the same as to; keep one");
	if (node_find(map, "via") && node_find(map, "gw"))
		return value_refuse_key(value, "gw", "gw means the same as via; keep one");
	if (!node_find(map, "to") && !node_find(map, "dst"))
		return value_refuse(
			value,
			"to is missing in routes; expected a network such as 198.51.100.0/24, or default");
	return 0;
}

int config_add_route(const struct value *value, void *target)
{
	struct addressing *addressing = target;
	struct route *route = ARRAY_ADD(addressing->routes, addressing->route_count);
	int r;

	if (!route)
		return error_no_memory(value->error);
	r = value->node->kind == NODE_MAP ? read_route_map(value, route)
					  : read_destination(value, &route->to);
	if (r < 0)
		return r;
	if (!route->to.ip.family)
		route->to.ip.family = route->via.family ? route->via.family : AF_INET;
	if (route->via.family && route->via.family != route->to.ip.family)
		return value_refuse(value,
				    "the route to %s goes via %s; both must be IPv4, or both IPv6",
				    prefix_text(&route->to).text, ip_text(&route->via).text);
	return 0;
}
