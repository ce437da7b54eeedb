/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/ip/ip_rule.h"

#include <linux/fib_rules.h>

#include "base/error.h"
#include "kernel/netlink/message.h"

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
