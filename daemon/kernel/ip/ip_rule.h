/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdint.h>

#include "base/net.h"

struct error;
struct netlink;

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

/* A rule that is there counts as added. */
int ip_rule_add(struct netlink *netlink, const struct ip_rule *rule, struct error *error);
/* Removes the IPv4 and IPv6 rules of that priority that lead to the table, or to any for 0. */
int ip_rules_remove(struct netlink *netlink, uint32_t priority, uint32_t table,
		    struct error *error);
