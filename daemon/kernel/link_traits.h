/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct error;
struct netlink;
struct nlmsghdr;

/* What the kernel says about a link's nature, which only a survey cares about. */
struct link_trait {
	int ifindex;
	bool immovable; /* it cannot change namespace; kernels before 6.15 do not say */
	bool representor; /* a switch port that stands for a VF, subfunction or PF */
};

struct link_traits {
	struct link_trait *items; /* grows through ARRAY_ADD */
	size_t count;
};

/* These append. A link that is gone adds nothing. */
int link_traits_add(struct netlink *netlink, int ifindex, struct link_traits *traits,
		    struct error *error);
int link_traits_add_all(struct netlink *netlink, struct link_traits *traits, struct error *error);
void link_traits_clear(struct link_traits *traits);

/* Reads an RTM_NEWLINK. -EBADMSG. */
int link_trait_parse(struct nlmsghdr *message, struct link_trait *ret);
