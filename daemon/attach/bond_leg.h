/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "attach/lease_op_state.h"

/* What the other steps need to know of a lease that may be a bond's leg. */

/* The link that has the lease's addresses and routes. */
static inline int lease_op_ifindex(const struct lease_op *op)
{
	return settings_ifindex(&op->lease->settings, op->link.ifindex);
}

/* Whether the leg is only being put back. The bond then keeps what it has, and goes on working. */
static inline bool bond_stays(const struct lease *lease)
{
	return lease->settings.bond.leg && lease->phase == LEASE_ATTACHING;
}

/* The first leg stands for its bond, so it counts as down while that is. An id of -1 means the
 * socket's own namespace. */
void bond_merge_state(struct netlink *netlink, int32_t nsid, const struct bond *bond,
		      struct link *leg);
