/* SPDX-License-Identifier: Apache-2.0 */
#include "core/transfer/transfer.h"

#include <linux/netlink.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "core/store/journal.h"
#include "core/transfer/faults.h"
#include "core/transfer/locate.h"
#include "core/transfer/presence.h"
#include "core/transfer/steps.h"
#include "kernel/netlink.h"
#include "kernel/netns.h"
#include "kernel/nsid.h"

#define LINK (1U << LEASE_LINK)
#define VFIO (1U << LEASE_VFIO)
#define MACVLAN (1U << LEASE_MACVLAN)
#define HCA (1U << LEASE_HCA)
#define ALL (LINK | VFIO | MACVLAN | HCA)

const struct listed_step steps[] = {
	{ &step_record, ALL },
	{ &step_mark, LINK },
	{ &step_host_addresses, LINK },
	{ &step_names, LINK },
	{ &step_attributes, LINK },
	{ &step_programs, LINK },
	{ &step_vfio, VFIO },
	{ &step_guid, LINK },
	{ &step_vf, LINK | VFIO },
	{ &step_mac, LINK | VFIO },
	{ &step_rdma_home, LINK },
	{ &step_move, LINK },
	{ &step_macvlan, MACVLAN },
	{ &step_rdma, LINK },
	{ &step_counters, LINK | MACVLAN },
	{ &step_sysctls, LINK | MACVLAN },
	{ &step_up, LINK | MACVLAN },
	{ &step_ipam, ALL },
	{ &step_addresses, LINK | MACVLAN },
	{ &step_routes, LINK | MACVLAN },
	{ &step_announce, LINK | MACVLAN },
	{ &step_verbs, LINK | MACVLAN | HCA },
	{ &step_commit, ALL },
	{ NULL, 0 },
};

static bool has_step(const struct transfer *transfer, const struct listed_step *listed)
{
	return listed->kinds & 1U << transfer->lease->kind;
}

static int open_sockets(struct transfer *transfer, struct error *error)
{
	int r = netlink_open(-1, NETLINK_ROUTE, &transfer->host);

	if (r == 0 && transfer->netns_fd >= 0)
		r = netlink_open(transfer->netns_fd, NETLINK_ROUTE, &transfer->pod);
	return r < 0 ? error_errno(error, r, "cannot open a netlink socket") : 0;
}

static int run(struct transfer *transfer, const char *direction, const char *name,
	       int (*function)(struct transfer *transfer, struct error *error), struct error *error)
{
	const int r = fault_point(transfer->paths->runtime_dir, direction, name, error);

	transfer->step_name = name;
	if (r != 0 || !function)
		return r < 0 ? r : 0;
	return function(transfer, error);
}

static int apply_all(struct transfer *transfer, struct error *error)
{
	for (const struct listed_step *listed = steps; listed->step; listed++) {
		int r;

		if (transfer->cancelled)
			return error_set(error, -ECANCELED, "cancelled");
		r = run(transfer, "attach", listed->step->name,
			has_step(transfer, listed) ? listed->step->apply : NULL, error);
		if (r < 0)
			return r;
	}
	return run(transfer, "attach", "end", NULL, error);
}

static bool undo_applies(const struct transfer *transfer, const struct listed_step *listed)
{
	const struct step *step = listed->step;

	if (!has_step(transfer, listed))
		return false;
	if (step->undo_place == UNDO_ANYWHERE)
		return true;
	return transfer->at && (transfer->at == transfer->host) == (step->undo_place == UNDO_HOME);
}

/* Tries every undo. The last one reads the baseline back, and decides; if it fails, the error is
 * the first one met, which is nearer the cause. */
static int undo_all(struct transfer *transfer, struct error *error)
{
	int first = 0, r = locate_anywhere(transfer, error);

	if (r == 0 && transfer->lease->kind == LEASE_VFIO)
		r = vfio_take_back(transfer, error);
	/* A device that cannot be got hold of may still be using its address. */
	if (r < 0)
		return r;
	for (size_t i = ARRAY_SIZE(steps) - 1; i-- > 0;) {
		struct error own = { "" };

		r = run(transfer, "release", steps[i].step->name,
			undo_applies(transfer, &steps[i]) ? steps[i].step->undo : NULL, &own);
		if (r < 0 && first == 0) {
			first = r;
			*error = own;
		}
	}
	fd_close(&transfer->rdma_lock);
	fd_close(&transfer->group_fd);
	return r < 0 ? first : 0;
}

static int restore(struct transfer *transfer, struct error *error)
{
	const struct lease *lease = transfer->lease;
	struct error rebind_error;
	int r = undo_all(transfer, error);

	/* udev or a tenant may have changed something behind us, or the device may have gone. */
	if (r < 0 && !transfer->held_open && (transfer->at || r == -ENODEV))
		r = undo_all(transfer, error);
	if (lease->kind != LEASE_LINK || !lease->hardware.pci[0] || transfer->gone ||
	    transfer->rebound || !(r == 0 ? lease->reset : transfer->may_rebind))
		return r;

	if (r < 0)
		log_about(LOG_WARNING, owner_title(&lease->owner).text, lease->hardware.id,
			  "%s; rebinding the driver", error->message);
	if (locate_after_rebind(transfer, &rebind_error) == 0)
		return undo_all(transfer, error);
	if (r < 0)
		return error_set(error, r, "%s; %s", error->message, rebind_error.message);
	return error_set(error, -EIO, "%s", rebind_error.message);
}

static void learn_nsid(struct transfer *transfer)
{
	if (nsid_of(transfer->host, transfer->netns_fd, &transfer->nsid, NULL) == 0 &&
	    transfer->nsid < 0 && nsid_assign(transfer->host, transfer->netns_fd) == 0)
		nsid_of(transfer->host, transfer->netns_fd, &transfer->nsid, NULL);
}

int transfer_attach(struct transfer *transfer, struct error *error)
{
	int r = open_sockets(transfer, error);

	if (r == 0)
		r = apply_all(transfer, error);
	if (r == 0)
		learn_nsid(transfer);
	return r;
}

/* After a restart nobody holds it, but it may live on, with our rules in it. Not for a retry in
 * quarantine: by then the rules may be those of its next device. */
static void find_namespace(struct transfer *transfer)
{
	struct netns netns;
	char path[64];

	if (netns_find(transfer->lease->owner.netns_cookie, &netns) < 0)
		return;
	transfer->netns_fd = netns.fd;
	TEXT_FORMAT(path, "/proc/%d/fd/%d", getpid(), netns.fd);
	text_replace(&transfer->netns_path, path);
}

static void survey_released(struct transfer *transfer)
{
	const struct lease *lease = transfer->lease;

	/* Reading a PCI link's baseline back was a survey, and it had no marker to lose since. */
	if (lease->kind == LEASE_LINK && lease_has_function(lease) && !transfer->gone)
		transfer->surveyed = true;
	else if (!lease_is_share(lease))
		transfer->surveyed = survey_one(lease->hardware.id, &transfer->facts, NULL) == 0;
	if (transfer->surveyed && lease_has_rdma(lease))
		survey_add_rdma(&transfer->facts, 1, NULL);
}

int transfer_release(struct transfer *transfer, struct error *error)
{
	const char *runtime_dir = transfer->paths->runtime_dir;
	struct lease *lease = transfer->lease;
	int r;

	if (lease->phase != LEASE_QUARANTINED) {
		lease->phase = LEASE_RELEASING;
		journal_save_releasing(runtime_dir, lease);
		if (transfer->netns_fd < 0 && lease_has_link(lease))
			find_namespace(transfer);
	}
	r = open_sockets(transfer, error);
	if (r < 0)
		return r;
	r = restore(transfer, error);
	if (r == 0)
		r = run(transfer, "release", "close", record_close, error);
	if (r < 0 && transfer->held_open)
		return r;
	if (r < 0) {
		lease->phase = LEASE_QUARANTINED;
		journal_save(runtime_dir, lease, NULL);
		transfer->disowned = lease->kind == LEASE_LINK &&
				     locate_on_host(transfer, NULL) == 0 &&
				     !hwaddr_equal(&transfer->link.mac, &lease->settings.mac);
		return r;
	}
	run(transfer, "release", "end", NULL, error);
	survey_released(transfer);
	return 0;
}

static int put_back(struct transfer *transfer, struct error *error)
{
	struct lease *lease = transfer->lease;
	struct error ignored;
	int r;

	transfer->keep_address = !ipam_follows_link(lease);
	lease->phase = LEASE_ATTACHING;
	r = journal_save(transfer->paths->runtime_dir, lease, error);
	if (r == 0)
		r = undo_all(transfer, error);
	if (r < 0)
		return r;
	transfer->gone = false;
	r = apply_all(transfer, error);
	if (r < 0)
		undo_all(transfer, &ignored);
	transfer->put_back = r == 0;
	return r;
}

/* What an attach leaves for later, and what changes by itself. */
static int follow_up(struct transfer *transfer, struct error *error)
{
	struct lease *lease = transfer->lease;

	if (!lease->announced) {
		step_announce.apply(transfer, error);
		if (lease->announced)
			journal_save(transfer->paths->runtime_dir, lease, NULL);
	}
	return lease_has_rdma(lease) ? rdma_check(transfer, error) : 0;
}

int transfer_check(struct transfer *transfer, struct error *error)
{
	int r = open_sockets(transfer, error);

	if (r == 0)
		r = presence_check(transfer, error);
	if (r < 0)
		return r;
	learn_nsid(transfer);
	if (r == PRESENCE_IN_PLACE && transfer->lease->phase == LEASE_ATTACHED)
		return follow_up(transfer, error);
	r = put_back(transfer, error);
	return r < 0 ? error_prefix(error, r, "cannot put it back") : 0;
}

void transfer_clear(struct transfer *transfer)
{
	lease_free(&transfer->lease);
	link_clear(&transfer->link);
	netlink_free(&transfer->host);
	netlink_free(&transfer->pod);
	netlink_free(&transfer->elsewhere);
	fd_close(&transfer->elsewhere_fd);
	fd_close(&transfer->netns_fd);
	fd_close(&transfer->group_fd);
	fd_close(&transfer->rdma_lock);
	pointer_free(&transfer->netns_path);
	strv_clear(&transfer->cni_path);
}
