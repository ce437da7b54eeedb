/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "base/array.h"
#include "kernel/pci/vf_message.h"

struct error;

/* What a PF has counted for its VFs, from the VF's point of view. */

struct vf_statistics {
	struct vf_counters *items;
	size_t count;
};

/* One request for all of the PF's VFs. It blocks, and can hold the RTNL lock for milliseconds for
 * each VF. -ENODEV: there is no such link. */
int vf_statistics_read(struct netlink *host, int pf_ifindex, struct vf_statistics *ret,
		       struct error *error);
/* The same from an RTM_NEWLINK message. -EBADMSG. */
int vf_statistics_parse(const struct nlmsghdr *message, struct vf_statistics *ret);
/* NULL if the VF is not listed, as while it is being reset. */
const struct vf_counters *vf_statistics_find(const struct vf_statistics *statistics,
					     uint32_t index);
DEFINE_LIST_CLEAR(vf_statistics)

/* The same counters as any link keeps them for itself. */
int link_counters_read(struct netlink *netlink, int ifindex, struct vf_counters *ret,
		       struct error *error);
