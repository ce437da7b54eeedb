/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/ip_rule.h"

#include <linux/fib_rules.h>
#include <netlink/attr.h>
#include <netlink/msg.h>

#include "base/array.h"
#include "base/error.h"
#include "kernel/ip_message.h"
#include "kernel/netlink.h"

struct rule_reader {
	uint32_t table;
	struct ip_rule *rules;
	size_t count;
};

int ip_rule_parse(struct nlmsghdr *message, struct ip_rule *ret)
{
	const struct fib_rule_hdr *header = nlmsg_data(message);
	struct nlattr *attributes[FRA_MAX + 1];
	struct ip_rule rule;
	const int r = ip_message_parse(message, RTM_NEWRULE, sizeof(*header), attributes, FRA_MAX);

	if (r < 0)
		return r;
	if ((header->family != AF_INET && header->family != AF_INET6) ||
	    header->action != FR_ACT_TO_TBL || !attributes[FRA_SRC])
		return -ENOMSG;
	rule = (struct ip_rule){ .from.length = header->src_len, .table = header->table };
	if (!ip_message_get_ip(attributes[FRA_SRC], header->family, &rule.from.ip) ||
	    !ip_message_get(attributes[FRA_TABLE], &rule.table, sizeof(uint32_t)) ||
	    !ip_message_get(attributes[FRA_PRIORITY], &rule.priority, sizeof(uint32_t)) ||
	    rule.from.length > ip_size(&rule.from.ip) * 8)
		return -EBADMSG;
	*ret = rule;
	return 0;
}

static int request_rule(struct netlink *netlink, uint16_t type, uint16_t flags,
			const struct ip_rule *rule, struct error *error)
{
	CLEANUP(netlink_message_free) struct nl_msg *message = NULL;
	const struct fib_rule_hdr header = {
		.family = rule->from.ip.family,
		.src_len = rule->from.length,
		.action = FR_ACT_TO_TBL,
	};

	message = netlink_message(type, flags, &header, sizeof(header));
	if (!message || !ip_message_put_ip(message, FRA_SRC, &rule->from.ip) ||
	    !ip_message_put_u32(message, FRA_TABLE, rule->table) ||
	    !ip_message_put_u32(message, FRA_PRIORITY, rule->priority))
		return error_no_memory(error);
	return netlink_call(netlink, message, NULL, NULL, error);
}

int ip_rule_add(struct netlink *netlink, const struct ip_rule *rule, struct error *error)
{
	const int r = request_rule(netlink, RTM_NEWRULE, NLM_F_CREATE | NLM_F_EXCL, rule, error);

	if (r < 0 && r != -EEXIST)
		return error_prefix(error, r, "cannot add the rule from %s to table %u",
				    prefix_text(&rule->from).text, rule->table);
	return 0;
}

static int remove_rule(struct netlink *netlink, const struct ip_rule *rule, struct error *error)
{
	const int r = request_rule(netlink, RTM_DELRULE, 0, rule, error);

	if (r < 0 && r != -ENOENT)
		return error_prefix(error, r, "cannot remove the rule from %s to table %u",
				    prefix_text(&rule->from).text, rule->table);
	return 0;
}

static int collect_rule(struct nlmsghdr *message, void *userdata)
{
	struct rule_reader *reader = userdata;
	struct ip_rule rule, *slot;
	const int r = ip_rule_parse(message, &rule);

	if (r < 0)
		return r == -ENOMSG ? 0 : r;
	if (rule.table != reader->table)
		return 0;
	slot = ARRAY_ADD(reader->rules, reader->count);
	if (!slot)
		return -ENOMEM;
	*slot = rule;
	return 0;
}

static void discard_rules(void *userdata)
{
	struct rule_reader *reader = userdata;

	pointer_free(&reader->rules);
	reader->count = 0;
}

int ip_rules_remove(struct netlink *netlink, uint32_t table, struct error *error)
{
	CLEANUP(discard_rules) struct rule_reader reader = { .table = table };
	const struct fib_rule_hdr header = { .family = AF_UNSPEC };
	const struct ip_dump dump = {
		.type = RTM_GETRULE,
		.header = &header,
		.header_size = sizeof(header),
		.reply = collect_rule,
		.restart = discard_rules,
		.userdata = &reader,
	};
	int first = ip_message_dump(netlink, &dump, error);

	/* A kernel without policy routing has none to remove. */
	if (first == -EOPNOTSUPP)
		return 0;
	if (first < 0)
		return error_prefix(error, first, "cannot list the routing rules");
	for (size_t i = 0; i < reader.count; i++) {
		const int r = remove_rule(netlink, &reader.rules[i], first ? NULL : error);

		first = first ? first : r;
	}
	return first;
}
