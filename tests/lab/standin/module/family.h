/* SPDX-License-Identifier: GPL-2.0-only */
/* What a family of drivers does, as far as a user of its VFs can tell. */
#pragma once

#include <linux/types.h>

enum link_type {
	LINK_ETHERNET,
	LINK_IPOIB,
	LINK_NONE
};

enum mac_rule {
	/* The link takes the admin MAC at once, and only a trusted VF may leave it. */
	MAC_FOLLOWS,
	/* The same through a reset. What the VF announces overwrites the admin MAC. */
	MAC_RESETS,
	/* The link takes the admin MAC only from a bind, and may always have another. */
	MAC_SEPARATE,
};

enum rdma_counters {
	COUNTERS_PORT,
	COUNTERS_BY_IP_VERSION,
	COUNTERS_PLAIN
};

struct family {
	const char *name;
	const char *pf_driver;
	const char *vf_driver;
	enum link_type link;
	/* The PF is the hypervisor's: it has no link, and sysfs does not tie its VFs to it. */
	bool hidden_pf;
	bool netvsc;

	bool no_vf_list;
	bool no_vf_statistics;
	enum mac_rule mac;
	/* Without an admin MAC, the PF reports the one that the VF last announced. */
	bool reports_link_mac;
	/* Writing the admin MAC that is reported does nothing, and so does not bind it. */
	bool skips_same_mac;
	bool spoof_check_at_first;
	/* The spoof check passes only the admin MAC, even if that is zero. */
	bool checks_admin_mac;
	bool takes_8021ad;
	/* The protocol reads as 802.1Q, and a write that changes nothing else is dropped. */
	bool hides_vlan_protocol;
	bool takes_min_rate;
	/* No rate may exceed the speed, which is zero without carrier. */
	bool rates_need_speed;
	/* Nor may the minimum rates of all VFs together. */
	bool sums_min_rates;

	/* A pattern for the kernel to number, or NULL for no RDMA device. */
	const char *rdma_name;
	bool rdma_on_vfs;
	enum rdma_counters counters;
	/* The same for the one RDMA device of two bonded PFs. */
	const char *bond_name;
};

extern const struct family *family;

const struct family *family_find(const char *name);
