/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "base/net.h"

struct error;
struct netlink;
struct nlattr;
struct nlmsghdr;

/* What the address, route, rule and nexthop messages share. */

struct ip_dump {
	uint16_t type;
	const void *header;
	size_t header_size;
	/* Has the kernel send only this link's. 0: all. */
	int ifindex;
	int link_attribute; /* that names it; 0: the header does */
	/* -ENOMSG passes over the message. */
	int (*reply)(struct nlmsghdr *message, void *userdata);
	/* Discards the replies so far, when the dump has to start again. NULL: it never does. */
	void (*restart)(void *userdata);
	void *userdata;
};

/* Starts again, a few times, if the table changes meanwhile, and then makes do with the last try.
 * The kernel counts a change on any link, which cannot disturb the list of one. */
int ip_message_dump(struct netlink *netlink, const struct ip_dump *dump, struct error *error);

/* Fills `attributes`, which has max + 1 entries. -EBADMSG: the fixed header is cut short.
 * -ENOMSG: the message is of another type. */
int ip_message_parse(struct nlmsghdr *message, uint16_t type, size_t header_size,
		     struct nlattr **attributes, int max);

/* Lifetimes are kept as deadlines, in seconds of CLOCK_MONOTONIC, so that they run on while a
 * link is away. */
#define IP_FOREVER UINT64_MAX

uint64_t ip_deadline_after(uint32_t lifetime_sec);
/* UINT32_MAX is for ever, as in the kernel. */
uint32_t ip_lifetime_until(uint64_t deadline_sec);

/* None, 0.0.0.0 or ::. */
bool ip_is_unspecified(const struct ip *ip);

static inline bool prefix_equal(const struct prefix *a, const struct prefix *b)
{
	return a->length == b->length && ip_equal(&a->ip, &b->ip);
}
