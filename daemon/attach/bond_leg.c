/* SPDX-License-Identifier: Apache-2.0 */
#include "attach/bond_leg.h"

#include <linux/if.h>

void bond_merge_state(struct netlink *netlink, int32_t nsid, const struct bond *bond,
		      struct link *leg)
{
	CLEANUP(link_clear) struct link link = { 0 };

	if (bond->leg == BOND_FIRST_LEG &&
	    link_get_peer(netlink, nsid, (int)bond->ifindex, &link, NULL) == 0 &&
	    !(link.flags & IFF_UP))
		leg->flags &= ~(uint32_t)IFF_UP;
}
