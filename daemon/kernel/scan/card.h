/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "kernel/scan/device_info.h"

struct netlink;

/* What a card as a whole does to its VFs. */

/* Whether it is a VF that got no driver because its PF has sriov_drivers_autoprobe off. */
bool card_left_unbound(const struct device_info *info);

/* The RDMA device of the PF's bond, if making VFs would destroy it, and else NULL. The scan must
 * have its RDMA devices. */
const char *card_rdma_bond(const struct scan *scan, const struct device_info *pf);

/* Gives a `host_use` to the VFs that are beyond the kernel's list. Only a PF that has so many is
 * asked. */
void card_refuse_unlisted(struct netlink *host, struct scan *scan);
