/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct error;
struct netlink;
struct nlmsghdr;

/* A nexthop object: a link, a group of other objects, or neither for a blackhole. */
struct ip_nexthop {
	uint32_t id;
	int ifindex;
	uint8_t protocol; /* RTPROT_* */
	uint32_t *members;
	size_t member_count;
};

struct ip_nexthops {
	struct ip_nexthop *items;
	size_t count;
};

/* -ENOMSG: not a nexthop. -EBADMSG: malformed. */
int ip_nexthop_parse(struct nlmsghdr *message, struct ip_nexthop *ret);
void ip_nexthop_clear(struct ip_nexthop *nexthop);

int ip_nexthops_read(struct netlink *netlink, struct ip_nexthops *ret, struct error *error);
/* NULL if absent. */
const struct ip_nexthop *ip_nexthops_find(const struct ip_nexthops *nexthops, uint32_t id);
void ip_nexthops_clear(struct ip_nexthops *nexthops);
