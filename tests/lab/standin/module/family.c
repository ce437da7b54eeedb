/* SPDX-License-Identifier: GPL-2.0-only */
#include "family.h"

#include <linux/kernel.h>
#include <linux/string.h>

static const struct family families[] = {
	{
		.name = "mlx5",
		.pf_driver = "mlx5_core",
		.vf_driver = "mlx5_core",
		.mac = MAC_SEPARATE,
		.checks_admin_mac = true,
		.takes_min_rate = true,
		.rdma_name = "mlx5_%d",
		.rdma_on_vfs = true,
		.bond_name = "mlx5_bond_%d",
	},
	{
		.name = "ice",
		.pf_driver = "ice",
		.vf_driver = "iavf",
		.mac = MAC_RESETS,
		.skips_same_mac = true,
		.spoof_check_at_first = true,
		.takes_8021ad = true,
		.takes_min_rate = true,
		.rates_need_speed = true,
		.sums_min_rates = true,
		.rdma_name = "irdma%d",
		.counters = COUNTERS_BY_IP_VERSION,
	},
	{
		.name = "i40e",
		.pf_driver = "i40e",
		.vf_driver = "iavf",
		.mac = MAC_RESETS,
		.spoof_check_at_first = true,
		.rates_need_speed = true,
		.rdma_name = "irdma%d",
		.counters = COUNTERS_BY_IP_VERSION,
	},
	{
		.name = "bnxt",
		.pf_driver = "bnxt_en",
		.vf_driver = "bnxt_en",
		.no_vf_statistics = true,
		.reports_link_mac = true,
		.takes_8021ad = true,
		.hides_vlan_protocol = true,
		.takes_min_rate = true,
		.rates_need_speed = true,
	},
	{
		.name = "ib",
		.pf_driver = "mlx5_core",
		.vf_driver = "mlx5_core",
		.link = LINK_IPOIB,
		.rdma_name = "mlx5_%d",
		.rdma_on_vfs = true,
	},
	{
		.name = "idpf",
		.pf_driver = "idpf",
		.vf_driver = "idpf",
		.no_vf_list = true,
	},
	{
		.name = "unknown",
		.pf_driver = "acme",
		.vf_driver = "acmevf",
		.takes_8021ad = true,
		.takes_min_rate = true,
	},
	{
		.name = "vm",
		.pf_driver = "hypervisor",
		.vf_driver = "mlx5_core",
		.hidden_pf = true,
		.mac = MAC_SEPARATE,
		.rdma_name = "mlx5_%d",
		.rdma_on_vfs = true,
	},
	{
		.name = "netvsc",
		.pf_driver = "hypervisor",
		.vf_driver = "mlx5_core",
		.hidden_pf = true,
		.netvsc = true,
		.mac = MAC_SEPARATE,
		.rdma_name = "mlx5_%d",
		.rdma_on_vfs = true,
	},
	{
		.name = "efa",
		.pf_driver = "hypervisor",
		.vf_driver = "efa",
		.link = LINK_NONE,
		.hidden_pf = true,
		.rdma_name = "efa_%d",
		.rdma_on_vfs = true,
		.counters = COUNTERS_PLAIN,
	},
};

const struct family *family;

const struct family *family_find(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(families); i++)
		if (strcmp(families[i].name, name) == 0)
			return &families[i];
	return NULL;
}
