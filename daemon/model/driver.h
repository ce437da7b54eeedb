/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "model/settings.h"

/* What differs by driver. No other file compares a driver's name to decide how to treat a card. */

/* In `lacks`, beside a bit for each enum vf_setting. */
#define DRIVER_LACKS_MAC (1U << DRIFT_MAC)
#define DRIVER_LACKS_FORCED_LINK (1U << DRIFT_SETTING_COUNT) /* linkState: enable */

/* Zero is the safe value of each field, so an unknown driver has all zeroes: whatever a policy asks
 * for is tried and read back, and nothing else is written. */
struct driver_traits {
	/* What it cannot change from its default. For VF_VLAN_PROTO, that is 802.1ad. */
	unsigned lacks;
	bool has_paired_vf; /* its link is the master of a VF with the same MAC, which goes along */
	bool no_vf_list; /* the PF neither lists nor sets up its VFs */
	bool spoof_check_starts_off;
	bool spoof_check_needs_admin_mac; /* with a zero one, it drops all that the VF sends */
	bool admin_mac_is_exact; /* it never reports a MAC that the VF chose as the admin MAC */
	bool skips_same_admin_mac; /* writing the one that it reports does not bind the VF */
	bool hides_vlan_proto; /* it reports 802.1Q for either */
	bool rates_need_carrier; /* it may refuse any rate, even none, while the PF has none */
	bool no_link; /* it makes only an RDMA device, which cannot change namespace */
	bool no_rdma_on_vfs;
	bool vfs_end_rdma_bond; /* making VFs destroys the RDMA device of the PF's bond */
};

/* By the name of a PF's driver, or of a whole NIC's, and its ARPHRD_* type. Never NULL, and the
 * name may be NULL or empty. */
const struct driver_traits *driver_traits(const char *driver, uint16_t link_type);

/* Returned by value: "minTxRate" or "vlanProto: 802.1ad". */
struct setting_text {
	char text[32];
};

/* The first of the settings that the driver is known not to do for a VF, or empty text. */
struct setting_text driver_first_lack(const struct driver_traits *traits,
				      const struct settings *settings);
