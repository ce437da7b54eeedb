/* SPDX-License-Identifier: Apache-2.0 */
/* A VF or NIC for a user-space driver. It never moves: the workload gets its group's node. */
#include "attach/kind_ops.h"
#include "base/clock.h"

/* A process that has just been killed takes a moment to close its files. */
#define CLOSING_USEC (2 * USEC_PER_SEC)

/* The record step has seen that nobody has the group open. Only a VF that is being reattached is
 * not bound yet. */
static int hand_over(struct lease_op *op, struct error *error)
{
	struct lease *lease = op->lease;
	struct vfio_group group;
	const int r = vfio_bind(lease->hardware.pci, lease->allow_no_iommu, &group, error);

	if (r == 0)
		lease->group_node = group.node;
	return r;
}

/* That also drops the VLANs and MACs which the workload's driver has asked the PF for. */
static int reset(struct lease_op *op, struct error *error)
{
	return op->group_fd >= 0 ? vfio_reset(op->lease->hardware.pci, error) : 0;
}

const struct step step_vfio = {
	.name = "vfio",
	.apply = hand_over,
	.undo = reset,
	.undo_place = UNDO_ON_HOST,
};

static const char *unavailable(const struct device_info *info, bool settling)
{
	(void)settling;
	if (info->group.companion[0])
		return "its IOMMU group is shared with another device";
	return info->group.node.path[0] ? NULL : "its VFIO group has no node";
}

static int find(struct lease_op *op, struct error *error)
{
	CLEANUP(fd_close) int fd = -1;
	const int r = scan_one(op->lease->hardware.id, &op->info, error);

	if (r < 0)
		return r;
	if (op->info.host_use[0])
		return error_set(error, -EBUSY, "%s", op->info.host_use);
	fd = vfio_seize(op->lease->hardware.pci, error);
	return fd < 0 ? fd : 0;
}

/* Takes the group from whoever may have it. */
static int take_back(struct lease_op *op, struct error *error)
{
	const uint64_t deadline_usec = clock_now_usec() + CLOSING_USEC;
	int r;

	do
		r = vfio_seize(op->lease->hardware.pci, error);
	while (r == -EBUSY && op->pod && clock_pause_before(deadline_usec));
	op->held_open = r == -EBUSY;
	if (r >= 0)
		op->group_fd = r;
	return r >= 0 || r == -ENODEV ? 0 : r;
}

static int locate(struct lease_op *op, struct error *error)
{
	const int r = scan_one(op->lease->hardware.id, &op->info, error);

	op->at = r == 0 ? op->host : NULL;
	op->gone = r == -ENODEV;
	return r == 0 || op->gone ? take_back(op, error) : r;
}

/* A VF that was removed and made again has its default driver, and none of its settings. */
static int check(struct lease_op *op, struct error *error)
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

const struct kind_ops vfio_ops = {
	.steps = STEPS_FUNCTION,
	.own_step = &step_vfio,
	.unavailable = unavailable,
	.find = find,
	.locate = locate,
	.check = check,
};
