/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdint.h>

struct bond;
struct error;
struct netlink;
struct vrf;

/* Bonds and VRFs inside a workload. Each call can be repeated. */

/* One that has its ifindex already will do. -EEXIST: another link has its name or table. */
int master_add_bond(struct netlink *netlink, const struct bond *bond, uint32_t mtu,
		    struct error *error);
int master_add_vrf(struct netlink *netlink, const struct vrf *vrf, struct error *error);

/* Enslaves the link, or frees it for a master of 0. */
int master_set(struct netlink *netlink, int ifindex, int master, struct error *error);
/* Makes it the active one. The kernel refuses a leg without carrier. */
int master_choose_leg(struct netlink *netlink, int bond, int leg, struct error *error);
/* Returns how many links it has, or an error. */
int master_count_links(struct netlink *netlink, int master, struct error *error);
/* One that is not there counts as removed. */
int master_remove(struct netlink *netlink, int master, struct error *error);
