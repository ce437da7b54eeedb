/* SPDX-License-Identifier: Apache-2.0 */
#include "attach/provision.h"

#include <linux/netlink.h>
#include <net/if_arp.h>

#include "attach/guids.h"
#include "attach/locate.h"
#include "attach/rebind.h"
#include "attach/steps.h"
#include "base/text.h"
#include "kernel/netlink/netlink.h"
#include "kernel/pci/pci.h"

static int bind_to_vfio(struct provision *provision, struct error *error)
{
	const struct hardware *hardware = &provision->info.hardware;
	struct original_driver original_driver = { .known = true,
						   .mac = hardware->mac,
						   .link_type = hardware->link_type };
	struct vfio_group group;
	int r = vfio_group_read(provision->id, &group);

	if (r < 0)
		return error_errno(error, r, "cannot read its IOMMU group");
	r = vfio_group_check(provision->id, &group, provision->allow_no_iommu, error);
	if (r < 0)
		return r;
	if (!provision->original_driver.known) {
		TEXT_COPY(original_driver.driver, hardware->driver);
		TEXT_COPY(original_driver.name, hardware->name);
		r = original_driver_save(provision->paths->runtime_dir, provision->id,
					 &original_driver, error);
		if (r < 0)
			return r;
		provision->original_driver = original_driver;
	}
	return vfio_bind(provision->id, provision->allow_no_iommu, &group, error);
}

static int give_back(struct provision *provision, struct error *error)
{
	const struct original_driver original_driver = provision->original_driver;
	int lock = -1, r = rebind_lock(provision->paths, provision->id, &lock, error);

	if (r == 0)
		r = vfio_unbind(provision->id, original_driver.driver, error);
	fd_close(&lock);
	if (r < 0)
		return error_prefix(error, r, "cannot take it from " VFIO_DRIVER);
	r = original_driver_remove(provision->paths->runtime_dir, provision->id);
	if (r < 0)
		return error_errno(error, r, "cannot remove the record of its driver");
	provision->original_driver = (struct original_driver){ .known = false };
	if (original_driver.name[0])
		locate_wait_for_link(provision->id, &provision->info, NULL);
	return 0;
}

/* On Ethernet the driver derives the GUID from the admin MAC. */
static int write_own_mac(const struct vf *vf, int ifindex, struct error *error)
{
	CLEANUP(link_clear) struct link link = { 0 };
	const int r = link_get(vf->host, ifindex, &link, error);

	return r < 0 ? r : vf_assign_mac(vf, ifindex, &link.mac, error);
}

static int write_identity(const struct provision *provision, struct error *error)
{
	CLEANUP(netlink_free) struct netlink *host = NULL;
	const struct device_info *info = &provision->info;
	CLEANUP(fd_close) int lock = pf_lock(provision->paths, info->hardware.pf_pci, error);
	struct vf vf = { NULL, info->pf_ifindex, info->hardware.vf_index, info->pf_driver };
	int r;

	if (lock < 0)
		return lock;
	r = netlink_open(-1, NETLINK_ROUTE, &host);
	if (r < 0)
		return error_errno(error, r, "cannot open a netlink socket");
	vf.host = host;
	return info->hardware.link_type == ARPHRD_INFINIBAND
		       ? guids_complete(&vf, info, error)
		       : write_own_mac(&vf, info->ifindex, error);
}

static int give_guid(struct provision *provision, struct error *error)
{
	int r = write_identity(provision, error);

	if (r == 0)
		r = rebind_driver(provision->paths, &provision->info.hardware, NULL, error);
	if (r == 0)
		r = locate_wait_for_link(provision->id, &provision->info, error);
	return r < 0 ? error_prefix(error, r, "its GUID is zero, which breaks IPoIB and rdma_cm")
		     : 0;
}

static int act(struct provision *provision, struct error *error)
{
	const struct device_info *info = &provision->info;

	if (provision->kind == PROVISION_UNBIND)
		return give_back(provision, error);
	/* The scan that asked for this may be seconds old. */
	if (info->in_use || info->host_use[0])
		return 0;
	return provision->kind == PROVISION_BIND ? bind_to_vfio(provision, error)
						 : give_guid(provision, error);
}

int provision_run(struct provision *provision, struct error *error)
{
	int r = scan_one(provision->id, &provision->info, error);

	if (r == 0)
		r = act(provision, error);
	provision->scanned = scan_one(provision->id, &provision->info, NULL) == 0;
	if (provision->scanned && provision->kind == PROVISION_GUID)
		scan_add_rdma(&provision->info, 1, NULL);
	return r;
}
