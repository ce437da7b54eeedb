/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "model/settings.h"

/* What differs by driver. No other file compares a driver's name to decide how to treat a card. */

/* A set of needs has a bit for each enum vf_setting that differs from a new VF's. For VF_VLAN_PROTO
 * that is 802.1ad, and for VF_SPOOF_CHECK it is on. These come after them. */
#define NEED_MAC (1U << DRIFT_MAC)
#define NEED_MAC_WITHOUT_LINK (NEED_MAC << 1)
#define NEED_SPOOF_CHECK_OFF (NEED_MAC << 2)
#define NEED_FORCED_LINK (NEED_MAC << 3) /* linkState: enable */

/* Zero is the safe value of each field, so an unknown driver has all zeroes: whatever a policy asks
 * for is tried and read back, and nothing else is written. */
struct driver_traits {
	unsigned lacks; /* the needs that no version of it meets */
	unsigned may_lack; /* those that depend on the kernel, the firmware or who built it */
	bool has_paired_vf; /* its link is the master of a VF with the same MAC, which goes along */
	bool no_vf_list; /* the PF neither lists nor sets up its VFs */
	bool spoof_check_starts_off;
	bool spoof_check_needs_admin_mac; /* with a zero one, it drops all that the VF sends */
	bool admin_mac_is_exact; /* it never reports a MAC that the VF chose as the admin MAC */
	bool keeps_chosen_mac; /* and reports it after a zero admin MAC, even if the VF is idle */
	bool skips_same_admin_mac; /* writing the one that it reports does not bind the VF */
	bool hides_vlan_proto; /* it reports 802.1Q for both, and skips a write of the same tag */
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

unsigned vf_setting_needs(enum vf_setting setting, uint32_t value);
/* What the settings need of a VF's PF. */
unsigned settings_needs(const struct settings *settings);
/* The first of the set, or empty text. */
struct setting_text needs_text(unsigned needs);
