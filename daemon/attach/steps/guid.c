/* SPDX-License-Identifier: Apache-2.0 */
/* The GUIDs of an InfiniBand VF, which takes them up only when it is bound. */
#include "attach/locate.h"
#include "attach/steps.h"
#include "kernel/pci/vf_guid.h"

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

	/* The rebind makes the RDMA device anew, and it must keep its name and its nodes. */
	if (r == 0)
		r = step_rdma_return.apply(op, error);
	if (r == 0)
		r = locate_after_rebind(op, error);
	if (r == 0)
		r = step_rdma_return.undo(op, error);
	fd_close(&op->rdma_lock);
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
	.apply = apply_guid,
	.undo = restore_guid,
	.undo_place = UNDO_ON_HOST,
};
