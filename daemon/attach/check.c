/* SPDX-License-Identifier: Apache-2.0 */
#include "attach/check.h"

#include "attach/locate.h"

static int check_link(struct lease_op *op, struct error *error)
{
	const struct lease *lease = op->lease;
	const struct device_info *info = &op->info;
	int r = locate_in_pod(op, error);
	bool renamed;

	if (r != -ENODEV)
		return r;
	/* A link without a PCI address goes by the name that it has come home under. */
	renamed = !lease->hardware.pci[0] && locate_on_host(op, NULL) == 0;
	r = scan_one(renamed ? op->link.name : lease->hardware.id, &op->info, error);
	if (r == -ENODEV)
		return error_set(error, r, "the device has disappeared%s",
				 lease->hardware.pci[0] ? "" : ", or has left the workload");
	if (r < 0)
		return r;
	if (!info->ifindex)
		return error_set(error, -ENODEV, "its link has left the workload");
	if (info->host_use[0])
		return error_set(error, -EBUSY, "its link is on the host, where %s",
				 info->host_use);
	return CHECK_ON_HOST;
}

/* A VF that was removed and made again has its default driver, and none of its settings. */
static int check_vfio(struct lease_op *op, struct error *error)
{
	const struct device_info *info = &op->info;
	const int r = scan_one(op->lease->hardware.id, &op->info, error);

	if (r < 0)
		return r == -ENODEV ? error_set(error, r, "the device has disappeared") : r;
	if (vfio_is_driver(info->hardware.driver))
		return CHECK_IN_PLACE;
	if (info->in_use || info->host_use[0])
		return error_set(error, -EBUSY, "the driver %s has it, and it is in use",
				 info->hardware.driver);
	return CHECK_ON_HOST;
}

/* A macvlan goes with the link below it. */
static int check_share(struct lease_op *op, struct error *error)
{
	const struct lease *lease = op->lease;
	int r = lease_has_link(lease) ? locate_in_pod(op, error) : -ENODEV;

	if (r != -ENODEV)
		return r;
	r = scan_one(hardware_hca_of(lease->hardware.id).text, &op->info, error);
	if (r < 0)
		return r == -ENODEV ? error_set(error, r, "its HCA has disappeared") : r;
	if (!lease_has_link(lease))
		return CHECK_IN_PLACE;
	r = locate_anywhere(op, error);
	if (r == 0 && op->at)
		return error_set(error, -ENODEV, "its link has left the workload");
	return r < 0 ? r : CHECK_ON_HOST;
}

int check_device(struct lease_op *op, struct error *error)
{
	if (lease_is_share(op->lease))
		return check_share(op, error);
	return op->lease->kind == LEASE_VFIO ? check_vfio(op, error) : check_link(op, error);
}
