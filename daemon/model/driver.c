/* SPDX-License-Identifier: Apache-2.0 */
#include "model/driver.h"

#include <linux/if_ether.h>
#include <linux/if_link.h>
#include <net/if_arp.h>

#include "base/array.h"
#include "base/text.h"

#define QOS (1U << VF_VLAN_QOS)
#define QINQ (1U << VF_VLAN_PROTO)
#define MIN_RATE (1U << VF_MIN_TX_RATE)
#define LINK_STATE (1U << VF_LINK_STATE)
#define EVERY_SETTING (((1U << VF_SETTING_COUNT) - 1) | NEED_FORCED_LINK)
#define WHOLE_PF (EVERY_SETTING | NEED_SPOOF_CHECK_OFF | NEED_MAC_WITHOUT_LINK)

static const struct {
	const char *name;
	struct driver_traits traits;
} ethernet[] = {
	{ "bnxt_en",
	  { .may_lack = QOS | QINQ,
	    .spoof_check_starts_off = true,
	    .keeps_chosen_mac = true,
	    .hides_vlan_proto = true } },
	{ "efa", { .no_link = true } },
	{ "hv_netvsc", { .has_paired_vf = true } },
	{ "i40e", { .lacks = QINQ | MIN_RATE, .no_rdma_on_vfs = true } },
	{ "ice", { .may_lack = QINQ, .skips_same_admin_mac = true, .no_rdma_on_vfs = true } },
	{ "idpf", { .lacks = WHOLE_PF, .no_vf_list = true } },
	{ "igb", { .lacks = QINQ | MIN_RATE | LINK_STATE | NEED_FORCED_LINK } },
	{ "ixgbe", { .lacks = QINQ | MIN_RATE | NEED_FORCED_LINK } },
	/* NVIDIA's own build has 802.1ad, and the kernel's has not. */
	{ "mlx5_core",
	  { .may_lack = QINQ,
	    .spoof_check_starts_off = true,
	    .spoof_check_needs_admin_mac = true,
	    .admin_mac_is_exact = true,
	    .vfs_end_rdma_bond = true } },
	{ "virtio-pci", { .lacks = WHOLE_PF, .no_vf_list = true } },
};

/* IPoIB is the link's driver on every InfiniBand card. */
static const struct driver_traits ipoib = {
	.lacks = (EVERY_SETTING & ~(LINK_STATE | NEED_FORCED_LINK)) | NEED_MAC,
	.spoof_check_starts_off = true,
};

const struct driver_traits *driver_traits(const char *driver, uint16_t link_type)
{
	static const struct driver_traits unknown;

	if (link_type == ARPHRD_INFINIBAND)
		return &ipoib;
	for (size_t i = 0; driver && i < ARRAY_SIZE(ethernet); i++)
		if (text_equal(driver, ethernet[i].name))
			return &ethernet[i].traits;
	return &unknown;
}

unsigned vf_setting_needs(enum vf_setting setting, uint32_t value)
{
	if (setting == VF_VLAN_PROTO)
		return value == ETH_P_8021AD ? QINQ : 0;
	if (setting == VF_SPOOF_CHECK && !value)
		return NEED_SPOOF_CHECK_OFF;
	if (setting == VF_LINK_STATE && value == IFLA_VF_LINK_STATE_ENABLE)
		return NEED_FORCED_LINK;
	return value ? 1U << setting : 0;
}

unsigned settings_needs(const struct settings *settings)
{
	unsigned needs = settings->mac.length ? NEED_MAC : 0;

	for (enum vf_setting i = 0; i < VF_SETTING_COUNT; i++)
		if (settings->vf.present[i])
			needs |= vf_setting_needs(i, settings->vf.value[i]);
	return needs;
}

struct setting_text needs_text(unsigned needs)
{
	const unsigned first = needs & -needs;
	struct setting_text out = { "" };

	if (first == QINQ)
		TEXT_COPY(out.text, "vlanProto: 802.1ad");
	else if (first == NEED_FORCED_LINK)
		TEXT_COPY(out.text, "linkState: enable");
	else if (first == NEED_SPOOF_CHECK_OFF)
		TEXT_COPY(out.text, vf_setting_name(VF_SPOOF_CHECK));
	else if (first >= NEED_MAC)
		TEXT_COPY(out.text, "mac");
	else if (first)
		TEXT_COPY(out.text, vf_setting_name((enum vf_setting)__builtin_ctz(first)));
	return out;
}
