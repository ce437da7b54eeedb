/* SPDX-License-Identifier: Apache-2.0 */
/* The GUIDs of an InfiniBand VF, which takes them up only when it is bound. */
#include "attach/guids.h"
#include "attach/locate.h"
#include "attach/steps.h"
#include "kernel/pci/vf_guid.h"

static int save_guids(const struct lease_op *op, struct baseline *baseline, struct error *error)
{
	const struct vf vf = lease_op_vf(op);
	int r;

	if (!op->lease->settings.guid)
		return 0;
	r = op->lease->hardware.is_vf ? guids_read(&vf, &op->info, &baseline->guids, error) : 0;
	if (r < 0 || baseline->guids.present)
		return r;
	return error_set(error, -EOPNOTSUPP,
			 "guid is for InfiniBand VFs, and driver %s reports none for this device",
			 op->info.hardware.driver);
}

static int write_guids(const struct lease_op *op, const struct vf_guids *guids, struct error *error)
{
	CLEANUP(fd_close)
	int lock = pf_lock(op->paths, op->lease->hardware.pf_pci, error);
	const struct vf vf = lease_op_vf(op);

	return lock < 0 ? lock : vf_guids_write(&vf, guids, error);
}

static int change_guids(struct lease_op *op, const struct vf_guids *guids, struct error *error)
{
	const bool was_rebound = op->rebound;
	int r = write_guids(op, guids, error);

	if (r == 0)
		r = locate_after_rebind(op, error);
	/* The RDMA device is a new one. */
	if (r == 0)
		r = step_rdma_return.undo(op, error);
	/* The one rebind that a failed release may try is still to be had. */
	op->rebound = was_rebound;
	return r;
}

static int apply_guid(struct lease_op *op, struct error *error)
{
	const uint64_t guid = op->lease->settings.guid;
	int r;

	if (!guid)
		return 0;
	r = change_guids(op, &(struct vf_guids){ true, guid, guid }, error);
	/* The link is a new one. */
	return r < 0 ? r : step_attributes.apply(op, error);
}

/* Whatever the PF says: a release that was killed may have written them, and not rebound. */
static int restore_guid(struct lease_op *op, struct error *error)
{
	const struct vf_guids *guids = &op->lease->baseline->guids;

	return guids->present ? change_guids(op, guids, error) : 0;
}

const struct step step_guid = {
	.name = "guid",
	.save = save_guids,
	.apply = apply_guid,
	.undo = restore_guid,
	.undo_place = UNDO_ON_HOST,
};
