/* SPDX-License-Identifier: Apache-2.0 */
/* A VF for a user-space driver. It never moves: its group's node is what the workload gets. */
#include "attach/kind_ops.h"
#include "base/clock.h"

/* A process that has just been killed takes a moment to close its files. */
#define CLOSING_USEC (2 * USEC_PER_SEC)

/* The record step has seen that nobody has the group open. Only a VF that is being put back is not
 * bound yet. */
static int hand_over(struct lease_op *op, struct error *error)
{
	struct lease *lease = op->lease;
	struct vfio_group group;
	const int r = vfio_bind(lease->hardware.pci, &group, error);

	if (r == 0)
		lease->group_node = group.node;
	return r;
}

int vfio_take_back(struct lease_op *op, struct error *error)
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

/* That also drops the VLANs and MACs which the workload's driver has asked the PF for. */
static int reset(struct lease_op *op, struct error *error)
{
	return op->group_fd >= 0 ? vfio_reset(op->lease->hardware.pci, error) : 0;
}

const struct step step_vfio = { "vfio", hand_over, reset, UNDO_ON_HOST };

static const char *unavailable(const struct device_info *info, bool settling)
{
	(void)settling;
	if (info->group.companion[0])
		return "its IOMMU group is shared with another device";
	return info->group.node.path[0] ? NULL : "its VFIO group has no node";
}

const struct kind_ops vfio_ops = {
	.steps = STEPS_FUNCTION,
	.own_step = &step_vfio,
	.unavailable = unavailable,
};
