/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/array.h"

struct error;
struct netlink;
struct nlmsghdr;

/* What a PF has counted for its VFs, from the VF's point of view. */

enum vf_counter {
	VF_RX_BYTES,
	VF_TX_BYTES,
	VF_RX_PACKETS,
	VF_TX_PACKETS,
	VF_RX_DROPPED,
	VF_TX_DROPPED,
	VF_COUNTER_COUNT,
};

/* For a driver that counts nothing, the kernel sends zeroes. So a VF whose counters are all zero
 * has none present, even if it is only new. A value that is not present is zero. */
struct vf_counters {
	uint32_t index;
	bool present[VF_COUNTER_COUNT];
	uint64_t value[VF_COUNTER_COUNT];
};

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
