/* SPDX-License-Identifier: Apache-2.0 */
/* An interface's `vrf` and `neighbours`. */
#include "config/sections.h"

#include <linux/rtnetlink.h>

#include "base/array.h"
#include "base/text.h"
#include "model/route.h"
#include "vfplug.h"

#define NEIGHBOURS_MAX 256U
#define OWN_TABLES_LAST (ROUTE_TABLE_FIRST_LINK + VFPLUG_INTERFACES_MAX - 1)
/* Above the tables of source routing. */
#define NAMED_TABLES_FIRST 1000000U
#define NAMED_TABLES_COUNT 1000000U

static const struct field vrf_fields[] = {
	{ "name", config_read_link_name, offsetof(struct vrf, name),
	  .required = "a name for the VRF's link, such as blue" },
	{ "table", scalar_read_number, offsetof(struct vrf, table), .min = 1, .max = UINT32_MAX },
	{ 0 },
};

/* The same in every policy and on every node. */
static uint32_t table_for(const char *name)
{
	uint32_t hash = 0;

	for (; *name; name++)
		hash = (hash * 257 + (uint8_t)*name) % NAMED_TABLES_COUNT;
	return NAMED_TABLES_FIRST + hash;
}

int config_read_vrf(const struct value *value, void *target)
{
	struct vrf *vrf = target;
	const int r = schema_read(value, vrf_fields, vrf);

	if (r < 0)
		return r;
	if ((vrf->table >= ROUTE_TABLE_PREFERRED && vrf->table <= OWN_TABLES_LAST) ||
	    (vrf->table >= RT_TABLE_DEFAULT && vrf->table <= RT_TABLE_LOCAL))
		return value_refuse_key(
			value, "table",
			"table %u has another use; expected any but 253 to 255 and %u to %u",
			vrf->table, ROUTE_TABLE_PREFERRED, OWN_TABLES_LAST);
	if (!vrf->table)
		vrf->table = table_for(vrf->name);
	return 0;
}

int config_check_vrf(const struct value *value, const struct settings *settings)
{
	if (!settings->options.vrf.table)
		return 0;
	if (settings->source_routing)
		return value_refuse_key(
			value, "sourceRouting",
			"the interface has both a vrf and sourceRouting, and each would give it a table; keep one");
	if (text_equal(settings->options.vrf.name, settings->name))
		return value_refuse_key(value, "vrf",
					"the interface and its vrf are both named %s; rename one",
					QUOTED(settings->name));
	for (size_t i = 0; i < settings->addressing.route_count; i++)
		if (settings->addressing.routes[i].preferred)
			return value_refuse_key(
				value, "routes",
				"a route in a vrf cannot be the workload's default; remove preferred");
	return 0;
}

static int read_address(const struct value *value, void *target)
{
	struct ip *ip = target;

	if (ip_parse(value_text(value), ip) < 0 ||
	    ip_equal(ip, &(struct ip){ .family = ip->family }))
		return value_expected(value,
				      "an address without a prefix length, such as 192.0.2.1");
	return 0;
}

/* It may be multicast, as a cluster of servers has one. */
static int read_mac(const struct value *value, void *target)
{
	if (hwaddr_parse(value_text(value), target) < 0 || hwaddr_is_zero(target))
		return value_expected(value, "a link-layer address, such as 02:00:00:00:00:01");
	return 0;
}

static const struct field neighbour_fields[] = {
	{ "address", read_address, offsetof(struct neighbour, ip),
	  .required = "an address, such as 192.0.2.1" },
	{ "mac", read_mac, offsetof(struct neighbour, mac),
	  .required = "a MAC address, such as 02:00:00:00:00:01" },
	{ 0 },
};

int config_add_neighbour(const struct value *value, void *target)
{
	struct link_options *options = target;
	struct neighbour neighbour = { 0 };
	const int r = schema_read(value, neighbour_fields, &neighbour);

	if (r < 0)
		return r;
	if (options->neighbour_count == NEIGHBOURS_MAX)
		return value_refuse(value, "too many neighbours; the limit is %u per interface",
				    NEIGHBOURS_MAX);
	for (size_t i = 0; i < options->neighbour_count; i++)
		if (ip_equal(&options->neighbours[i].ip, &neighbour.ip))
			return value_refuse(value, "the neighbour %s is listed twice; keep one",
					    ip_text(&neighbour.ip).text);
	if (ARRAY_APPEND(options->neighbours, options->neighbour_count, neighbour) < 0)
		return error_no_memory(value->error);
	return 0;
}
