/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/ip/ip_rule.h"

#include <linux/fib_rules.h>
#include <netlink/attr.h>
#include <netlink/msg.h>

#include "base/error.h"
#include "kernel/ip/ip_message.h"
#include "kernel/netlink/netlink.h"

/* A workload that keeps adding rules must not keep a release going. */
#define REMOVALS_MAX 65536U

static bool put_prefix(struct nl_msg *message, int type, const struct prefix *prefix)
{
	return prefix->length == 0 || ip_message_put_ip(message, type, &prefix->ip);
}

static bool put_name(struct nl_msg *message, int type, const char *name)
{
	return !name || nla_put_string(message, type, name) == 0;
}

static int request_rule(struct netlink *netlink, uint16_t type, uint16_t flags,
			const struct ip_rule *rule, struct error *error)
{
	CLEANUP(netlink_message_free) struct nl_msg *message = NULL;
	const struct fib_rule_hdr header = {
		.family = rule->family,
		.src_len = rule->from.length,
		.dst_len = rule->to.length,
		.action = FR_ACT_TO_TBL,
	};

	message = netlink_message(type, flags, &header, sizeof(header));
	if (!message || !put_prefix(message, FRA_SRC, &rule->from) ||
	    !put_prefix(message, FRA_DST, &rule->to) ||
	    !put_name(message, FRA_IIFNAME, rule->input) ||
	    !put_name(message, FRA_OIFNAME, rule->output) ||
	    (rule->skips_default && nla_put_u32(message, FRA_SUPPRESS_PREFIXLEN, 0) < 0) ||
	    !ip_message_put_u32(message, FRA_TABLE, rule->table) ||
	    !ip_message_put_u32(message, FRA_PRIORITY, rule->priority))
		return error_no_memory(error);
	return netlink_call(netlink, message, NULL, NULL, error);
}

int ip_rule_add(struct netlink *netlink, const struct ip_rule *rule, struct error *error)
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

int ip_rules_remove(struct netlink *netlink, uint32_t priority, uint32_t table, struct error *error)
{
	struct ip_rule rule = { .family = AF_INET, .priority = priority, .table = table };
	const int first = remove_matching(netlink, &rule, error);
	int r;

	rule.family = AF_INET6;
	r = remove_matching(netlink, &rule, first ? NULL : error);
	return first ? first : r;
}
