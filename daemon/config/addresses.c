/* SPDX-License-Identifier: Apache-2.0 */
#include "config/sections.h"

#include <linux/rtnetlink.h>
#include <sys/socket.h>

#include "base/array.h"
#include "model/route.h"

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

static int read_network(const struct value *value, const char *expected, struct prefix *to)
{
	struct prefix network;

	if (prefix_parse(value_text(value), to) < 0)
		return value_expected(value, "%s", expected);
	network = prefix_network(to);
	if (!ip_equal(&network.ip, &to->ip))
		return value_refuse(
			value, "%s has host bits set; expected the network %s, or the host %s/%zu",
			prefix_text(to).text, prefix_text(&network).text, ip_text(&to->ip).text,
			ip_size(&to->ip) * 8);
	return 0;
}

/* "default" leaves the family open. */
static int read_destination(const struct value *value, void *target)
{
	if (node_words_match(value_text(value), "default"))
		return 0;
	return read_network(value, "a network such as 198.51.100.0/24, or default", target);
}

int config_add_kept_range(const struct value *value, void *target)
{
	struct prefix range;
	const int r = read_network(value, "a network such as 10.96.0.0/12", &range);

	if (r < 0)
		return r;
	return settings_keep_range(target, &range) < 0 ? error_no_memory(value->error) : 0;
}

static int read_gateway(const struct value *value, void *target)
{
	if (ip_parse(value_text(value), target) < 0 || !is_unicast(target))
		return value_expected(value, "a gateway's address, such as 192.0.2.1");
	return 0;
}

static const struct choice scopes[] = {
	{ "global", RT_SCOPE_UNIVERSE, CHOICE_LISTED },
	{ "link", RT_SCOPE_LINK, CHOICE_LISTED },
	{ "host", RT_SCOPE_HOST, CHOICE_LISTED },
	{ "universe", RT_SCOPE_UNIVERSE, CHOICE_ALIAS },
	{ "0", RT_SCOPE_UNIVERSE, CHOICE_ALIAS },
	{ "253", RT_SCOPE_LINK, CHOICE_ALIAS },
	{ "254", RT_SCOPE_HOST, CHOICE_ALIAS },
	{ 0 },
};

#define AT(member) .offset = offsetof(struct route, member)

static const struct field route_fields[] = {
	{ "to", read_destination, AT(to) },
	{ "dst", read_destination, AT(to) },
	{ "via", read_gateway, AT(via) },
	{ "gw", read_gateway, AT(via) },
	{ "metric", scalar_read_number, AT(metric), .max = UINT32_MAX },
	{ "priority", scalar_read_number, AT(metric), .max = UINT32_MAX },
	{ "table", scalar_read_number, AT(table), .max = UINT32_MAX },
	{ "scope", scalar_read_choice, AT(scope), .choices = scopes },
	{ "mtu", scalar_read_number, AT(mtu), .max = UINT16_MAX },
	{ "advmss", scalar_read_number, AT(advmss), .max = UINT16_MAX },
	{ "preferred", scalar_read_bool, AT(preferred) },
	{ 0 },
};

/* Each key, and CNI's word for it. */
static const char *const synonyms[][2] = { { "to", "dst" },
					   { "via", "gw" },
					   { "metric", "priority" } };

static int read_route_map(const struct value *value, struct route *route)
{
	const struct node *map = value->node;
	const int r = schema_read(value, route_fields, route);

	if (r < 0)
		return r;
	for (size_t i = 0; i < ARRAY_SIZE(synonyms); i++)
		if (node_find(map, synonyms[i][0]) && node_find(map, synonyms[i][1]))
			return value_refuse_key(value, synonyms[i][1],
						"%s means the same as %s; keep one", synonyms[i][1],
						synonyms[i][0]);
	if (route->table == RT_TABLE_MAIN)
		route->table = 0;
	if (route->preferred && !route_is_default(route))
		return value_refuse_key(
			value, "preferred",
			"preferred is for a default route without a table; remove it");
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
	const char *fault;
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
	fault = route_fault(route);
	return fault ? value_refuse(value, "the route to %s %s", prefix_text(&route->to).text,
				    fault)
		     : 0;
}
