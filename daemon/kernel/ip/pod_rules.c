/* SPDX-License-Identifier: Apache-2.0 */
#include <linux/fib_rules.h>
#include <linux/rtnetlink.h>
#include <sys/socket.h>

#include "base/error.h"
#include "base/net.h"
#include "kernel/ip/pod_routing.h"
#include "kernel/netlink/message.h"
#include "model/route.h"

/* A routing rule that sends packets to a table. A selector that is zero matches all. */
struct ip_rule {
	uint8_t family;
	uint32_t priority;
	uint32_t table;
	struct prefix from;
	struct prefix to;
	const char *input; /* a link's name; "lo" stands for the namespace's own packets */
	const char *output; /* the link that a socket is bound to */
	bool skips_default; /* the table's default routes do not count */
};

/* A workload that keeps adding rules must not keep a release going. */
#define REMOVALS_MAX 65536U

static int request_rule(struct netlink *netlink, uint16_t type, uint16_t flags,
			const struct ip_rule *rule, struct error *error)
{
	const struct fib_rule_hdr header = {
		.family = rule->family,
		.src_len = rule->from.length,
		.dst_len = rule->to.length,
		.action = FR_ACT_TO_TBL,
	};
	struct nl_msg *message = netlink_message(type, flags, &header, sizeof(header));

	if (rule->from.length)
		netlink_put_ip(&message, FRA_SRC, &rule->from.ip);
	if (rule->to.length)
		netlink_put_ip(&message, FRA_DST, &rule->to.ip);
	if (rule->input)
		netlink_put_text(&message, FRA_IIFNAME, rule->input);
	if (rule->output)
		netlink_put_text(&message, FRA_OIFNAME, rule->output);
	if (rule->skips_default)
		netlink_put_u32(&message, FRA_SUPPRESS_PREFIXLEN, 0);
	netlink_put_nonzero(&message, FRA_TABLE, rule->table);
	netlink_put_nonzero(&message, FRA_PRIORITY, rule->priority);
	return netlink_send(netlink, message, NULL, NULL, error);
}

/* A rule that is there counts as added. */
static int ip_rule_add(struct netlink *netlink, const struct ip_rule *rule, struct error *error)
{
	const int r = request_rule(netlink, RTM_NEWRULE, NLM_F_CREATE | NLM_F_EXCL, rule, error);

	if (r < 0 && r != -EEXIST)
		return error_prefix(error, r, "cannot add the IPv%d routing rule %u to table %u",
				    rule->family == AF_INET ? 4 : 6, rule->priority, rule->table);
	return 0;
}

/* Each request removes the first rule that has what it names. A dump could miss some, while another
 * link of the workload is removing its own. */
static int remove_matching(struct netlink *netlink, const struct ip_rule *rule, struct error *error)
{
	int r = 0;

	for (uint32_t i = 0; r == 0 && i < REMOVALS_MAX; i++)
		r = request_rule(netlink, RTM_DELRULE, 0, rule, error);
	/* A kernel without the family, or without policy routing, has none to remove. */
	if (r == 0 || r == -ENOENT || r == -EAFNOSUPPORT || r == -EOPNOTSUPP)
		return 0;
	return error_prefix(error, r, "cannot remove the routing rule %u", rule->priority);
}

/* Removes the IPv4 and IPv6 rules of that priority that lead to the table, or to any for 0. */
static int ip_rules_remove(struct netlink *netlink, uint32_t priority, uint32_t table,
			   struct error *error)
{
	struct ip_rule rule = { .family = AF_INET, .priority = priority, .table = table };
	const int first = remove_matching(netlink, &rule, error);
	int r;

	rule.family = AF_INET6;
	r = remove_matching(netlink, &rule, first ? NULL : error);
	return first ? first : r;
}

/* The rules that lead to a link's own tables, and to its preferred default route. */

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
	    (struct ip_rule){ .output = settings_interface(routing->settings) });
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
