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
#define EVERY_SETTING ((1U << VF_SETTING_COUNT) - 1)

/* A lack is listed only if no kernel and no firmware has the setting. */
static const struct {
	const char *name;
	struct driver_traits traits;
} ethernet[] = {
	{ "bnxt_en", { .lacks = QOS, .spoof_check_starts_off = true, .hides_vlan_proto = true } },
	{ "efa", { .no_link = true } },
	{ "hv_netvsc", { .has_paired_vf = true } },
	{ "i40e", { .no_rdma_on_vfs = true, .lacks = QINQ | MIN_RATE } },
	{ "ice",
	  { .no_rdma_on_vfs = true, .skips_same_admin_mac = true, .rates_need_carrier = true } },
	{ "idpf", { .lacks = EVERY_SETTING, .no_vf_list = true } },
	{ "igb", { .lacks = QINQ | MIN_RATE | LINK_STATE, .rates_need_carrier = true } },
	{ "ixgbe",
	  { .lacks = QINQ | MIN_RATE | DRIVER_LACKS_FORCED_LINK, .rates_need_carrier = true } },
	{ "mlx5_core",
	  { .lacks = QINQ,
	    .spoof_check_starts_off = true,
	    .spoof_check_needs_admin_mac = true,
	    .admin_mac_is_exact = true,
	    .vfs_end_rdma_bond = true } },
	{ "virtio_net", { .lacks = EVERY_SETTING, .no_vf_list = true } },
};

/* IPoIB is the link's driver on every InfiniBand card. */
static const struct driver_traits ipoib = {
	.lacks = (EVERY_SETTING & ~LINK_STATE) | DRIVER_LACKS_MAC,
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

static bool is_default(const struct driver_traits *traits, enum vf_setting setting, uint32_t value)
{
	if (setting == VF_VLAN_PROTO)
		return value == ETH_P_8021Q;
	if (setting == VF_SPOOF_CHECK)
		return !traits->no_vf_list && (bool)value != traits->spoof_check_starts_off;
	return value == 0;
}

struct setting_text driver_first_lack(const struct driver_traits *traits,
				      const struct settings *settings)
{
	const struct vf_settings *vf = &settings->vf;
	struct setting_text lack = { "" };

	for (enum vf_setting i = 0; i < VF_SETTING_COUNT; i++)
		if (vf->present[i] && traits->lacks & 1U << i &&
		    !is_default(traits, i, vf->value[i])) {
			TEXT_FORMAT(lack.text, "%s%s", vf_setting_name(i),
				    i == VF_VLAN_PROTO ? ": 802.1ad" : "");
			return lack;
		}
	if (traits->lacks & DRIVER_LACKS_FORCED_LINK &&
	    settings_vf(settings, VF_LINK_STATE) == IFLA_VF_LINK_STATE_ENABLE)
		TEXT_COPY(lack.text, "linkState: enable");
	else if (traits->lacks & DRIVER_LACKS_MAC && settings->mac.length)
		TEXT_COPY(lack.text, "mac");
	return lack;
}
