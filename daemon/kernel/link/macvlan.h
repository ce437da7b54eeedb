/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "base/net.h"

struct error;
struct netlink;

/* Makes a macvlan in bridge mode above a link of the host, directly in the namespace, in one
 * request. An MTU of 0 is the lower link's. -EEXIST: the name is taken there. */
int macvlan_add(struct netlink *host, int lower_ifindex, int netns_fd, const char *name,
		const struct hwaddr *mac, uint32_t mtu, struct error *error);
/* The same for an ipvlan in L2 mode, which has the lower link's MAC. */
int ipvlan_add(struct netlink *host, int lower_ifindex, int netns_fd, const char *name,
	       uint32_t mtu, struct error *error);
/* Removes either. One that is not there counts as removed. */
int macvlan_remove(struct netlink *netlink, int ifindex, struct error *error);
