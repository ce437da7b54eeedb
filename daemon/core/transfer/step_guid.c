/* SPDX-License-Identifier: Apache-2.0 */
/* The GUIDs of an InfiniBand VF, which takes them up only when it is bound. */
#include "core/transfer/locate.h"
#include "core/transfer/steps.h"

static int write_guids(const struct transfer *transfer, const struct vf_guids *guids,
		       struct error *error)
{
	CLEANUP(fd_close)
	int lock = pf_lock(transfer->paths, transfer->lease->hardware.pf_pci, error);
	const struct vf vf = transfer_vf(transfer);

	return lock < 0 ? lock : vf_guids_write(&vf, guids, error);
}

static int change_guids(struct transfer *transfer, const struct vf_guids *guids,
			struct error *error)
{
	const bool was_rebound = transfer->rebound;
	int r = write_guids(transfer, guids, error);

	/* The rebind makes the RDMA device anew, and it must keep its name and its nodes. */
	if (r == 0)
		r = step_rdma_home.apply(transfer, error);
	if (r == 0)
		r = locate_after_rebind(transfer, error);
	if (r == 0)
		r = step_rdma_home.undo(transfer, error);
	fd_close(&transfer->rdma_lock);
	/* The one rebind that a failed release may try is still to be had. */
	transfer->rebound = was_rebound;
	return r;
}

static int apply_guid(struct transfer *transfer, struct error *error)
{
	const uint64_t guid = transfer->lease->settings.guid;
	int r;

	if (!guid)
		return 0;
	r = change_guids(transfer, &(struct vf_guids){ true, guid, guid }, error);
	/* The link is a new one. */
	return r < 0 ? r : step_attributes.apply(transfer, error);
}

/* Whatever the PF says: a release that was killed may have written them, and not rebound. */
static int restore_guid(struct transfer *transfer, struct error *error)
{
	const struct vf_guids *guids = &transfer->lease->baseline->guids;

	return guids->present ? change_guids(transfer, guids, error) : 0;
}

const struct step step_guid = { "guid", apply_guid, restore_guid, UNDO_HOME };
