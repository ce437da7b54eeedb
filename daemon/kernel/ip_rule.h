/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdint.h>

#include "base/net.h"

struct error;
struct netlink;
struct nlmsghdr;

/* A routing rule that sends packets from some source to a table. */
struct ip_rule {
	struct prefix from;
	uint32_t table;
	uint32_t priority;
};

/* -ENOMSG: another kind of rule. -EBADMSG: malformed. */
int ip_rule_parse(struct nlmsghdr *message, struct ip_rule *ret);

/* A rule that is there counts as added. */
int ip_rule_add(struct netlink *netlink, const struct ip_rule *rule, struct error *error);
/* Removes those that lead to the table. Tries them all, and returns the first error. */
int ip_rules_remove(struct netlink *netlink, uint32_t table, struct error *error);
