/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>

struct nlmsghdr;

/* What the kernel says about a link's nature, which only a scan cares about. */
struct link_trait {
	int ifindex;
	int vxlan_lower; /* the link that a VXLAN is bound to, or 0 */
	bool immovable; /* it cannot change namespace; kernels before 6.15 do not say */
	bool representor; /* a switch port that stands for a VF, subfunction or PF */
};

/* Reads an RTM_NEWLINK. -EBADMSG. */
int link_trait_parse(struct nlmsghdr *message, struct link_trait *ret);
