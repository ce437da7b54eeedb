/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/scan/card.h"

#include "base/text.h"
#include "kernel/pci/vf.h"
#include "model/driver.h"

bool card_left_unbound(const struct device_info *info)
{
	return info->hardware.is_vf && info->autoprobe_off && !info->hardware.driver[0];
}

static bool is_bonded_port(const struct device_info *port, const struct device_info *pf)
{
	return port->master == pf->master && !port->hardware.is_vf &&
	       text_equal(port->hardware.driver, pf->hardware.driver);
}

/* Its name is udev's to change, but it shows in that only one of the ports has an RDMA device. */
const char *card_rdma_bond(const struct scan *scan, const struct device_info *pf)
{
	const char *name = NULL;
	bool any_without = false;

	if (!pf->enslaved ||
	    !driver_traits(pf->hardware.driver, pf->hardware.link_type)->vfs_end_rdma_bond)
		return NULL;
	for (size_t i = 0; i < scan->count; i++) {
		const struct device_info *port = &scan->items[i];

		if (!is_bonded_port(port, pf))
			continue;
		if (port->rdma.name[0])
			name = port->rdma.name;
		any_without |= !text_equal(port->rdma.pci, port->hardware.pci);
	}
	return any_without ? name : NULL;
}

static bool is_cut(struct netlink *host, int pf_ifindex)
{
	CLEANUP(vf_list_clear) struct vf_list list = { 0 };

	return vf_list_read(host, pf_ifindex, &list, NULL) == 0 && vf_list_is_cut(&list);
}

void card_refuse_unlisted(struct netlink *host, struct scan *scan)
{
	int asked_ifindex = 0;
	bool cut = false;

	for (size_t i = 0; i < scan->count; i++) {
		struct device_info *vf = &scan->items[i];

		if (!vf->hardware.is_vf || vf->hardware.vf_index < VF_LIST_MAX || vf->host_use[0])
			continue;
		if (vf->pf_ifindex != asked_ifindex)
			cut = is_cut(host, vf->pf_ifindex);
		asked_ifindex = vf->pf_ifindex;
		if (cut)
			TEXT_COPY(vf->host_use, VF_LIST_CUT_TEXT);
	}
}
