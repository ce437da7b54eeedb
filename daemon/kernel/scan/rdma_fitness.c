/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/scan/rdma_fitness.h"

#include "model/driver.h"

const char *rdma_misfit_reason(const struct device_info *info, bool wanted, enum rdma_mode mode)
{
	const bool no_link = info->hardware.link_type == LINK_TYPE_NONE;

	if (!wanted)
		return no_link ? "it has an RDMA device and no link, so its pool needs isRdma"
			       : NULL;
	if (info->has_several_rdma)
		return "its ports have an RDMA device each, since the card has not bonded them";
	if (!info->rdma.name[0] && info->hardware.is_vf &&
	    driver_traits(info->pf_driver, info->hardware.link_type)->no_rdma_on_vfs)
		return "it has no RDMA device, which its driver gives only to PFs";
	if (mode == RDMA_EXCLUSIVE && no_link)
		return "its RDMA device cannot change namespace, and the kernel's RDMA namespace mode is exclusive";
	if (mode == RDMA_EXCLUSIVE && info->rdma.port_count > 1)
		return "its RDMA device has other ports, which would move with it";
	return NULL;
}

const char *rdma_unfit_reason(const struct device_info *info, bool wanted, enum rdma_mode mode)
{
	const char *reason = rdma_misfit_reason(info, wanted, mode);

	if (reason || !wanted)
		return reason;
	if (!info->rdma.name[0])
		return "it has no RDMA device";
	if (!info->rdma.nodes[RDMA_NODE_UVERBS].path[0])
		return "its RDMA device has no uverbs node; load ib_uverbs";
	return NULL;
}
