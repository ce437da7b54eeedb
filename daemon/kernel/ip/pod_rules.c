/* SPDX-License-Identifier: Apache-2.0 */
/* The rules that lead to a link's own tables, and to its preferred default route. */
#include <linux/rtnetlink.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "kernel/ip/ip_rule.h"
#include "kernel/ip/pod_routing.h"
#include "model/route.h"

/* All links share this one, and the table tells their rules apart. */
#define PRIORITY_SOURCE 1000U

/* A link adds its position to these, so it has its own copy of a rule that others need too. */
enum priority {
	PRIORITY_FURTHER_SOURCE = 1100,
	PRIORITY_BOUND = 1200,

	PRIORITY_SPECIFIC = 31000, /* any route of the main table but a default */
	PRIORITY_OWN_SUBNET = 31100, /* from the link: preferred */
	PRIORITY_KEPT = 31200, /* to a kept range: main */
	PRIORITY_NO_SOURCE = 31300, /* a new IPv4 connection: preferred */
	PRIORITY_OTHER_SOURCE = 31400, /* from another link, as a reply to a probe is: main */
	PRIORITY_REST = 31500, /* a new IPv6 connection, and what is forwarded: preferred */
};

#define PRIORITY_STEP 100U

static const uint8_t families[] = { AF_INET, AF_INET6 };

/* Keeps the first error, after which it does nothing. */
struct writer {
	const struct pod_routing *routing;
	uint8_t family;
	struct error *error;
	int result;
};

static void add(struct writer *writer, uint32_t priority, uint32_t table, struct ip_rule rule)
{
	rule.family = writer->family;
	rule.priority = priority + (priority == PRIORITY_SOURCE ? 0 : writer->routing->position);
	rule.table = table;
	if (writer->result == 0)
		writer->result = ip_rule_add(writer->routing->netlink, &rule, writer->error);
}

static void add_source_rules(struct writer *writer)
{
	const struct pod_routing *routing = writer->routing;
	const uint32_t link_table = ROUTE_TABLE_FIRST_LINK + routing->position;

	for (size_t i = 0; i < routing->assigned->address_count; i++) {
		const struct ip *ip = &routing->assigned->addresses[i].prefix.ip;
		const struct prefix host = { .ip = *ip, .length = (uint8_t)(ip_size(ip) * 8) };
		const uint32_t table = pod_source_table(routing, i);

		if (ip->family == writer->family)
			add(writer, table == link_table ? PRIORITY_SOURCE : PRIORITY_FURTHER_SOURCE,
			    table, (struct ip_rule){ .from = host });
	}
	add(writer, PRIORITY_BOUND, link_table,
	    (struct ip_rule){ .output = routing->settings->name });
}

/* The primary interface may have no address yet, so its traffic is told by having a source that is
 * not the link's. A lookup without a source has 0.0.0.0 in IPv4, and matches no prefix in IPv6. */
static void add_other_source_rules(struct writer *writer)
{
	struct ip_rule own = { .input = "lo", .from.ip.family = writer->family };

	if (writer->family == AF_INET) {
		add(writer, PRIORITY_NO_SOURCE, ROUTE_TABLE_PREFERRED,
		    (struct ip_rule){ .from = { .ip.family = AF_INET, .length = 32 } });
		add(writer, PRIORITY_OTHER_SOURCE, RT_TABLE_MAIN, own);
		return;
	}
	own.from.length = 1;
	add(writer, PRIORITY_OTHER_SOURCE, RT_TABLE_MAIN, own);
	own.from.ip.bytes[0] = 0x80;
	add(writer, PRIORITY_OTHER_SOURCE, RT_TABLE_MAIN, own);
}

static void add_preferred_rules(struct writer *writer)
{
	const struct addressing *assigned = writer->routing->assigned;
	const struct settings *settings = writer->routing->settings;

	add(writer, PRIORITY_SPECIFIC, RT_TABLE_MAIN, (struct ip_rule){ .skips_default = true });
	for (size_t i = 0; i < assigned->address_count; i++) {
		const struct prefix subnet = prefix_network(&assigned->addresses[i].prefix);

		if (subnet.ip.family == writer->family)
			add(writer, PRIORITY_OWN_SUBNET, ROUTE_TABLE_PREFERRED,
			    (struct ip_rule){ .from = subnet });
	}
	for (size_t i = 0; i < settings->kept_range_count; i++)
		if (settings->kept_ranges[i].ip.family == writer->family)
			add(writer, PRIORITY_KEPT, RT_TABLE_MAIN,
			    (struct ip_rule){ .to = settings->kept_ranges[i] });
	add_other_source_rules(writer);
	add(writer, PRIORITY_REST, ROUTE_TABLE_PREFERRED, (struct ip_rule){ 0 });
}

int pod_rules_add(const struct pod_routing *routing, struct error *error)
{
	struct writer writer = { .routing = routing, .error = error };

	for (size_t i = 0; i < ARRAY_SIZE(families); i++) {
		writer.family = families[i];
		if (routing->settings->source_routing &&
		    addressing_has_family(routing->assigned, writer.family))
			add_source_rules(&writer);
		if (addressing_preferred(routing->assigned, writer.family))
			add_preferred_rules(&writer);
	}
	return writer.result;
}

static int remove_rules(const struct pod_routing *routing, uint32_t priority, uint32_t table,
			int first, struct error *error)
{
	const int r = ip_rules_remove(routing->netlink, priority, table, first ? NULL : error);

	return first ? first : r;
}

int pod_rules_remove(const struct pod_routing *routing, struct error *error)
{
	const struct addressing *written = &routing->settings->addressing;
	const uint32_t position = routing->position;
	int r = 0;

	/* Backwards, so that a rule goes before its exceptions do. */
	if (addressing_preferred(written, AF_INET) || addressing_preferred(written, AF_INET6))
		for (uint32_t at = PRIORITY_REST; at >= PRIORITY_SPECIFIC; at -= PRIORITY_STEP)
			r = remove_rules(routing, at + position, 0, r, error);
	if (!routing->settings->source_routing)
		return r;
	r = remove_rules(routing, PRIORITY_BOUND + position, 0, r, error);
	r = remove_rules(routing, PRIORITY_FURTHER_SOURCE + position, 0, r, error);
	return remove_rules(routing, PRIORITY_SOURCE, ROUTE_TABLE_FIRST_LINK + position, r, error);
}
