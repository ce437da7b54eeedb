/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "base/array.h"
#include "base/net.h"

struct error;
struct ip_addresses;
struct netlink;
struct nlmsghdr;

/* A routing rule that leads to a table, as far as it can single out one link's traffic. */
struct host_rule {
	uint8_t family;
	bool inverted;
	uint32_t priority;
	uint32_t table;
	struct prefix from; /* a length of 0 is any */
	struct prefix to;
	char output[LINK_NAME_SIZE];
};

struct host_rules {
	struct host_rule *items;
	size_t count;
};

/* -ENOMSG: not such a rule. -EBADMSG: malformed. */
int host_rule_parse(struct nlmsghdr *message, struct host_rule *ret);
int host_rules_read(struct netlink *netlink, struct host_rules *ret, struct error *error);
DEFINE_LIST_CLEAR(host_rules)

/* Whether it is for sockets that are bound to the link, or for one of its addresses. */
bool host_rule_is_for(const struct host_rule *rule, const char *link_name,
		      const struct ip_addresses *addresses);
