/* SPDX-License-Identifier: Apache-2.0 */
#include "attach/lease_op.h"

#include <linux/if.h>
#include <linux/netlink.h>

#include "attach/bond_leg.h"
#include "attach/drift.h"
#include "attach/faults.h"
#include "attach/kind_ops.h"
#include "attach/locate.h"
#include "attach/netns_snapshot.h"
#include "base/clock.h"
#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "kernel/netlink/netlink.h"
#include "kernel/netlink/nsid.h"
#include "kernel/netlink/tape.h"
#include "kernel/ns/netns.h"
#include "store/lease_file.h"

static int open_sockets(struct lease_op *op, struct error *error)
{
	int r = op->host ? 0 : netlink_open(-1, NETLINK_ROUTE, &op->host);

	if (r == 0 && op->netns_fd >= 0 && !op->pod)
		r = netlink_open(op->netns_fd, NETLINK_ROUTE, &op->pod);
	return r < 0 ? error_errno(error, r, "cannot open a netlink socket") : 0;
}

static int run(struct lease_op *op, const char *direction, const char *name,
	       int (*function)(struct lease_op *op, struct error *error), struct error *error)
{
	const int r = fault_point(op->paths->runtime_dir, direction, name, error);

	op->step_name = name;
	tape_mark(direction, name);
	if (r != 0 || !function)
		return r < 0 ? r : 0;
	return function(op, error);
}

static int apply_all(struct lease_op *op, struct error *error)
{
	while (op->next_step < step_count) {
		const struct listed_step *listed = &steps[op->next_step++];
		int r;

		if (op->cancelled)
			return error_set(error, -ECANCELED, "cancelled");
		r = run(op, "attach", listed->step->name,
			lease_has_step(op->lease, listed) ? listed->step->apply : NULL, error);
		if (r < 0)
			return r;
	}
	return run(op, "attach", "end", NULL, error);
}

static bool undo_applies(const struct lease_op *op, const struct listed_step *listed)
{
	const struct step *step = listed->step;

	if (!lease_has_step(op->lease, listed))
		return false;
	if (step->undo_place == UNDO_ANYWHERE)
		return true;
	return op->at && (op->at == op->host) == (step->undo_place == UNDO_ON_HOST);
}

/* Tries every undo, but gives back no address that is still on the link. The last one reads the
 * baseline back, and decides; if it fails, the error is the first one met, which is nearer the
 * cause. */
static int undo_all(struct lease_op *op, struct error *error)
{
	const struct kind_ops *kind = kind_ops[op->lease->kind];
	int first = 0, r = kind->locate ? kind->locate(op, error) : 0;
	bool addresses_stay = false;

	/* A device that cannot be got hold of may still be using its address. */
	if (r < 0)
		return r;
	for (size_t i = step_count; !op->ipam_call && i-- > 0;) {
		const struct step *step = steps[i].step;
		const bool applies =
			undo_applies(op, &steps[i]) && !(step == &step_ipam && addresses_stay);
		struct error own = { "" };

		r = run(op, "release", step->name, applies ? step->undo : NULL, &own);
		addresses_stay |= r < 0 && applies && step == &step_addresses;
		if (r < 0 && first == 0) {
			first = r;
			*error = own;
		}
	}
	fd_close(&op->rdma_lock);
	fd_close(&op->group_fd);
	/* They have gone with the link after all. */
	if (addresses_stay && r == 0)
		return step_ipam.undo(op, error);
	return r < 0 ? first : 0;
}

static int restore(struct lease_op *op, struct error *error)
{
	const struct lease *lease = op->lease;
	struct error rebind_error;
	int r = undo_all(op, error);

	/* udev or a workload may have changed something behind us, or the device may have gone. */
	if (r < 0 && !op->held_open && !op->ipam_call && (op->at || r == -ENODEV))
		r = undo_all(op, error);
	if (op->ipam_call || !lease_has_own_link(lease) || !lease->hardware.pci[0] || op->gone ||
	    op->rebound || !(r == 0 ? lease->reset : op->may_rebind && !op->needs_carrier))
		return r;

	if (r < 0) {
		log_about(LOG_WARNING, owner_title(&lease->owner).text, lease->hardware.id,
			  "%s; rebinding the driver", error->message);
		text_replace(&op->rebind_cause, error->message);
	}
	if (locate_after_rebind(op, &rebind_error) == 0)
		return undo_all(op, error);
	if (r < 0)
		return error_set(error, r, "%s; %s", error->message, rebind_error.message);
	return error_set(error, -EIO, "%s", rebind_error.message);
}

static void learn_nsid(struct lease_op *op)
{
	if (nsid_of(op->host, op->netns_fd, &op->nsid, NULL) == 0 && op->nsid < 0 &&
	    nsid_assign(op->host, op->netns_fd) == 0)
		nsid_of(op->host, op->netns_fd, &op->nsid, NULL);
}

int lease_op_attach(struct lease_op *op, struct error *error)
{
	int r = open_sockets(op, error);

	op->may_pause = true;
	if (r == 0)
		r = apply_all(op, error);
	if (r == 0)
		learn_nsid(op);
	return r;
}

/* After a restart nobody holds it, but it may live on, with our rules in it. Not for a retry in
 * quarantine: by then the rules may be those of its next device. */
static void find_namespace(struct lease_op *op)
{
	struct netns netns;
	char path[64];

	if (!netns_snapshot_may_have_namespace(op->netns_snapshot, op->lease->owner.netns_cookie) ||
	    netns_find(op->lease->owner.netns_cookie, &netns) < 0)
		return;
	op->netns_fd = netns.fd;
	TEXT_FORMAT(path, "/proc/%d/fd/%d", getpid(), netns.fd);
	text_replace(&op->netns_path, path);
}

static void scan_released(struct lease_op *op)
{
	const struct lease *lease = op->lease;

	/* Reading a PCI link's baseline back was a scan, and it had no marker to lose since. */
	if (lease_has_own_link(lease) && lease_has_function(lease) && !op->gone)
		op->scanned = true;
	else if (!lease_is_share(lease))
		op->scanned = scan_one(lease->hardware.id, &op->info, NULL) == 0;
	if (op->scanned && lease_has_rdma(lease))
		scan_add_rdma(&op->info, 1, NULL);
}

int lease_op_release(struct lease_op *op, struct error *error)
{
	const char *runtime_dir = op->paths->runtime_dir;
	struct lease *lease = op->lease;
	int r;

	/* After a pause the undos start over, since each works from any state. */
	if (!op->may_pause && lease->phase != LEASE_QUARANTINED) {
		lease->phase = LEASE_RELEASING;
		lease_file_save_releasing(runtime_dir, lease);
		if (op->netns_fd < 0 && lease_has_link(lease))
			find_namespace(op);
	}
	op->may_pause = true;
	r = open_sockets(op, error);
	if (r < 0)
		return r;
	r = restore(op, error);
	if (op->ipam_call)
		return -EINPROGRESS;
	if (r == 0)
		r = run(op, "release", "close", record_close, error);
	if (r < 0 && op->held_open)
		return r;
	if (r < 0) {
		lease->phase = LEASE_QUARANTINED;
		lease_file_save(runtime_dir, lease, NULL);
		op->identity_cleared = lease_has_own_link(lease) && locate_on_host(op, NULL) == 0 &&
				       !hwaddr_equal(&op->link.mac, &lease->settings.mac);
		return r;
	}
	run(op, "release", "end", NULL, error);
	scan_released(op);
	return 0;
}

static int reattach(struct lease_op *op, struct error *error)
{
	struct lease *lease = op->lease;
	struct error ignored;
	int r;

	op->keep_address = lease->settings.bond.leg || !ipam_follows_link(lease);
	lease->phase = LEASE_ATTACHING;
	r = lease_file_save(op->paths->runtime_dir, lease, error);
	if (r == 0)
		r = undo_all(op, error);
	if (r < 0)
		return r;
	op->gone = false;
	r = apply_all(op, error);
	if (r < 0)
		undo_all(op, &ignored);
	op->reattach = r == 0;
	return r;
}

/* What an attach leaves for later, and what changes by itself. */
static int follow_up(struct lease_op *op, struct error *error)
{
	struct lease *lease = op->lease;

	if (lease->settings.bond.leg)
		bond_follow_up(op);
	/* The workload may have changed its addresses, and then the link is not lost for that. */
	if (op->routes_wanted && op->link.flags & IFF_UP && step_routes.apply(op, error) < 0)
		log_about(LOG_WARNING, owner_title(&lease->owner).text, lease->hardware.id,
			  "%s was down, and lacks routes: %s", lease->settings.name,
			  error->message);
	if (!lease->announced) {
		step_announce.apply(op, error);
		if (lease->announced)
			lease_file_save(op->paths->runtime_dir, lease, NULL);
	}
	return lease_has_rdma(lease) ? rdma_check(op, error) : 0;
}

static void repair_drift(const struct lease_op *op)
{
	const struct lease *lease = op->lease;
	CLEANUP(fd_close) int lock = -1;
	struct device_info info;

	/* A VF that has gone has no settings, and one that the host has is not the workload's. */
	if (scan_one(lease->hardware.id, &info, NULL) < 0 || info.ifindex)
		return;
	lock = pf_lock(op->paths, lease->hardware.pf_pci, &op->drift->failure);
	if (lock >= 0 && !op->cancelled)
		drift_repair(&(struct vf){ op->host, info.pf_ifindex, lease->hardware.vf_index,
					   info.pf_driver },
			     lease, &op->link.mac, op->drift);
}

int lease_op_check(struct lease_op *op, struct error *error)
{
	int r = open_sockets(op, error);

	if (r == 0)
		r = kind_ops[op->lease->kind]->check(op, error);
	/* A workload that has hidden its link still has the VF. */
	if (op->drift && (r == CHECK_IN_PLACE || r == -ENODEV) &&
	    op->lease->phase == LEASE_ATTACHED)
		repair_drift(op);
	if (r < 0)
		return r;
	learn_nsid(op);
	if (r == CHECK_IN_PLACE && op->lease->phase == LEASE_ATTACHED)
		return follow_up(op, error);
	r = reattach(op, error);
	return r < 0 ? error_prefix(error, r, "cannot put it back") : 0;
}

void lease_op_free(struct lease_op **pointer)
{
	CLEANUP(pointer_free) struct lease_op *op = TAKE_PTR(*pointer);

	if (!op)
		return;
	lease_free(&op->lease);
	link_clear(&op->link);
	netlink_free(&op->host);
	netlink_free(&op->pod);
	netlink_free(&op->elsewhere);
	fd_close(&op->elsewhere_fd);
	fd_close(&op->netns_fd);
	fd_close(&op->group_fd);
	fd_close(&op->rdma_lock);
	pointer_free(&op->netns_path);
	pointer_free(&op->drift);
	pointer_free(&op->rebind_cause);
	json_free(&op->calls);
	strv_clear(&op->cni_path);
}
