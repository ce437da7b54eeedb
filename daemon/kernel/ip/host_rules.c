/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/ip/host_rules.h"

#include <linux/fib_rules.h>
#include <linux/rtnetlink.h>

#include "base/error.h"
#include "base/text.h"
#include "kernel/ip/ip_address.h"
#include "kernel/ip/ip_message.h"
#include "kernel/netlink/message.h"

static bool get_prefix(const struct nlattr *attribute, uint8_t family, uint8_t length,
		       struct prefix *prefix)
{
	*prefix = (struct prefix){ .ip.family = family, .length = length };
	return length <= ip_size(&prefix->ip) * 8 && netlink_get_ip(attribute, family, &prefix->ip);
}

int host_rule_parse(struct nlmsghdr *message, struct host_rule *ret)
{
	const struct fib_rule_hdr *header = nlmsg_data(message);
	struct nlattr *attributes[FRA_MAX + 1];
	struct host_rule rule = { 0 };
	const int r = ip_message_parse(message, RTM_NEWRULE, sizeof(*header), attributes, FRA_MAX);

	if (r < 0)
		return r;
	if ((header->family != AF_INET && header->family != AF_INET6) ||
	    header->action != FR_ACT_TO_TBL)
		return -ENOMSG;
	rule.family = header->family;
	rule.inverted = header->flags & FIB_RULE_INVERT;
	rule.table = header->table;
	if (!get_prefix(attributes[FRA_SRC], rule.family, header->src_len, &rule.from) ||
	    !get_prefix(attributes[FRA_DST], rule.family, header->dst_len, &rule.to) ||
	    !netlink_get(attributes[FRA_TABLE], &rule.table, sizeof(rule.table)) ||
	    !netlink_get(attributes[FRA_PRIORITY], &rule.priority, sizeof(rule.priority)) ||
	    !netlink_get_text(attributes[FRA_OIFNAME], rule.output, sizeof(rule.output)))
		return -EBADMSG;
	*ret = rule;
	return 0;
}

static int collect_rule(struct nlmsghdr *message, void *userdata)
{
	struct host_rules *rules = userdata;
	struct host_rule rule;
	const int r = host_rule_parse(message, &rule);

	return r < 0 ? r : ARRAY_APPEND(rules->items, rules->count, rule);
}

int host_rules_read(struct netlink *netlink, struct host_rules *ret, struct error *error)
{
	CLEANUP(host_rules_clear) struct host_rules rules = { 0 };
	const struct fib_rule_hdr header = { 0 };
	const struct ip_dump dump = {
		.type = RTM_GETRULE,
		.header = &header,
		.header_size = sizeof(header),
		.reply = collect_rule,
		.userdata = &rules,
	};
	const int r = ip_message_dump(netlink, &dump, error);

	/* A kernel without policy routing has none. */
	if (r < 0 && r != -EOPNOTSUPP)
		return error_prefix(error, r, "cannot list the routing rules");
	*ret = TAKE_STRUCT(rules);
	return 0;
}

bool host_rule_is_for(const struct host_rule *rule, const char *link_name,
		      const struct ip_addresses *addresses)
{
	if (rule->inverted)
		return false;
	if (text_equal(rule->output, link_name))
		return true;
	for (size_t i = 0; rule->from.length && i < addresses->count; i++)
		if (prefix_contains(&rule->from, &addresses->items[i].prefix.ip))
			return true;
	return rule->to.length == ip_size(&rule->to.ip) * 8 &&
	       ip_addresses_contain(addresses, &rule->to.ip);
}
