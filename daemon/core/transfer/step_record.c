/* SPDX-License-Identifier: Apache-2.0 */
/* The steps that write the lease. */
#include <net/if.h>

#include "base/text.h"
#include "core/store/journal.h"
#include "core/transfer/locate.h"
#include "core/transfer/steps.h"
#include "kernel/attributes.h"
#include "kernel/host_addressing.h"
#include "kernel/host_sysctls.h"
#include "kernel/nsid.h"
#include "kernel/programs.h"
#include "kernel/uppers.h"
#include "kernel/uppers_probe.h"

/* A macvlan that is made directly in another namespace raises no event here. */
static int refuse_if_under_another(const struct transfer *transfer, struct error *error)
{
	CLEANUP(uppers_clear) struct uppers uppers = { 0 };
	int r;

	if (!uppers_may_exist(-1, transfer->facts.ifindex))
		return 0;
	r = nsids_assign_visible(transfer->host, error);
	if (r == 0)
		r = uppers_add_peers(transfer->host, -1, &uppers, error);
	for (size_t i = 0; r == 0 && i < uppers.count; i++)
		if (uppers.items[i].lower == transfer->facts.ifindex)
			r = error_set(error, -EBUSY, "the %s %s in another namespace is above it",
				      uppers.items[i].kind, uppers.items[i].name);
	return r;
}

static int find_link(struct transfer *transfer, struct error *error)
{
	const struct surveyed *facts = &transfer->facts;
	int r = survey_one(transfer->lease->hardware.id, &transfer->facts, error);

	if (r == 0 && !facts->ifindex)
		r = error_set(error, -ENODEV, "it has no link on the host");
	if (r == 0 && facts->refusal[0])
		r = error_set(error, -EBUSY, "%s", facts->refusal);
	if (r == 0 && facts->marker[0])
		r = error_set(error, -EBUSY, "it is lent already, as %s", facts->marker);
	if (r == 0)
		r = refuse_if_under_another(transfer, error);
	if (r == 0) {
		link_clear(&transfer->link);
		r = link_get(transfer->host, facts->ifindex, &transfer->link, error);
	}
	return r;
}

static int find_group(struct transfer *transfer, struct error *error)
{
	CLEANUP(fd_close) int fd = -1;
	const int r = survey_one(transfer->lease->hardware.id, &transfer->facts, error);

	if (r < 0)
		return r;
	if (transfer->facts.refusal[0])
		return error_set(error, -EBUSY, "%s", transfer->facts.refusal);
	fd = vfio_seize(transfer->lease->hardware.pci, error);
	return fd < 0 ? fd : 0;
}

/* Locally administered, and from the token, so that it is known before the link is made. */
static struct hwaddr mac_for_macvlan(const struct lease *lease)
{
	struct hwaddr mac = { .length = 6, .bytes = { 0x02 } };
	uint64_t token = 0;

	if (lease->settings.mac.length)
		return lease->settings.mac;
	text_to_u64(lease->token, 16, UINT64_MAX, &token);
	for (size_t i = 1; i < mac.length; i++)
		mac.bytes[i] = (uint8_t)(token >> (8 * i));
	return mac;
}

static int find_hca(struct transfer *transfer, struct error *error)
{
	struct lease *lease = transfer->lease;
	const int r = survey_one(hardware_hca_of(lease->hardware.id).text, &transfer->facts, error);

	if (r < 0 || lease->kind != LEASE_MACVLAN)
		return r;
	lease->pod_mac = mac_for_macvlan(lease);
	return transfer->facts.ifindex ? 0
				       : error_set(error, -ENODEV, "it has no link on the host");
}

/* The survey that the plan used may be seconds old. */
static int find_fit_device(struct transfer *transfer, struct error *error)
{
	const struct lease *lease = transfer->lease;
	int r;

	if (lease_is_share(lease))
		r = find_hca(transfer, error);
	else
		r = lease->kind == LEASE_VFIO ? find_group(transfer, error)
					      : find_link(transfer, error);
	if (r == 0 && lease_has_rdma(lease))
		r = rdma_record(transfer, error);
	transfer->unfit = r == -ENODEV || r == -EBUSY;
	transfer->at = r == 0 && !lease_is_share(lease) ? transfer->host : NULL;
	return r;
}

static int read_link(const struct transfer *transfer, struct baseline *baseline,
		     struct error *error)
{
	const struct lease *lease = transfer->lease;
	const struct link *link = &transfer->link;
	int r;

	if (strv_add_all(&baseline->altnames, &link->altnames) < 0)
		return error_no_memory(error);
	TEXT_COPY(baseline->name, link->name);
	TEXT_COPY(baseline->kind, link->kind);
	TEXT_COPY(baseline->parent, link->parent);
	baseline->mac = link->mac;
	baseline->up = link->flags & IFF_UP;
	r = attributes_read(transfer->host, link->ifindex, &baseline->attributes, error);
	if (r == 0)
		r = programs_read(transfer->host, link->ifindex, transfer->paths->bpf_dir,
				  lease->hardware.id, &baseline->programs, error);
	if (r == 0)
		r = host_addressing_read(transfer->host, link->ifindex, &baseline->addressing,
					 error);
	if (r == 0)
		r = host_sysctls_read(transfer->host, link, &baseline->sysctls, error);
	return r;
}

static int read_guids(const struct transfer *transfer, struct vf_guids *guids, struct error *error)
{
	const struct vf vf = transfer_vf(transfer);
	const int r = transfer->lease->hardware.is_vf ? vf_guids_read(&vf, guids, error) : 0;

	if (r < 0 || guids->present)
		return r;
	return error_set(error, -EOPNOTSUPP,
			 "guid is for InfiniBand VFs, and driver %s reports none for this device",
			 transfer->facts.hardware.driver);
}

static int read_baseline(const struct transfer *transfer, struct baseline **ret,
			 struct error *error)
{
	CLEANUP(baseline_free) struct baseline *baseline = calloc(1, sizeof(*baseline));
	const struct lease *lease = transfer->lease;
	const struct vf vf = transfer_vf(transfer);
	int r = 0;

	if (!baseline)
		return error_no_memory(error);
	TEXT_COPY(baseline->rdma_name, lease->rdma.device.name);
	if (lease->kind == LEASE_LINK)
		r = read_link(transfer, baseline, error);
	if (r == 0 && lease->hardware.is_vf && !lease_is_share(lease))
		r = vf_read(&vf, &baseline->vf, error);
	if (r == 0 && lease->settings.guid)
		r = read_guids(transfer, &baseline->guids, error);
	if (r == 0)
		*ret = TAKE_PTR(baseline);
	return r;
}

static int record(struct transfer *transfer, struct error *error)
{
	struct lease *lease = transfer->lease;
	struct baseline *previous = lease->baseline;
	int r = 0;

	/* A lease that is being put back keeps its baseline, unless the link is a new one that only
	 * has the name of the old. */
	if (!transfer->at) {
		r = find_fit_device(transfer, error);
		if (r == 0)
			r = read_baseline(transfer, &lease->baseline, error);
		if (r < 0)
			return r;
		if (!lease_is_share(lease))
			lease->hardware = transfer->facts.hardware;
	}
	lease->phase = LEASE_ATTACHING;
	r = journal_save(transfer->paths->runtime_dir, lease, error);
	if (lease->baseline == previous)
		return r;
	if (r == 0) {
		baseline_free(&previous);
		return 0;
	}
	baseline_free(&lease->baseline);
	lease->baseline = previous;
	return r;
}

const struct step step_record = { "record", record, verify_baseline, UNDO_ANYWHERE };

static int mark(struct transfer *transfer, struct error *error)
{
	const struct marker marker = marker_of(transfer->lease);

	if (!marker.text[0] || strv_contains(&transfer->link.altnames, marker.text))
		return 0;
	return link_add_altname(transfer->at, transfer->link.ifindex, marker.text, error);
}

/* The marker stays until record_close(): without it a failed release could not be tried again. */
const struct step step_mark = { "mark", mark, NULL, UNDO_HOME };

int record_close(struct transfer *transfer, struct error *error)
{
	const struct marker marker = marker_of(transfer->lease);

	if (transfer->at && strv_contains(&transfer->link.altnames, marker.text)) {
		const int r = link_remove_altname(transfer->at, transfer->link.ifindex, marker.text,
						  error);

		if (r < 0)
			return r;
	}
	return journal_remove(transfer->paths->runtime_dir, transfer->lease, error);
}

static int note_delivery(struct transfer *transfer, struct error *error)
{
	struct lease *lease = transfer->lease;
	const int r = lease_has_link(lease) ? locate_refresh(transfer, error) : 0;

	if (r < 0)
		return r;
	lease->pod_mac = lease_has_link(lease) ? transfer->link.mac : lease->settings.mac;
	lease->pod_mtu = transfer->link.mtu;
	lease->announced = lease->announced || !lease_has_link(lease);
	return 0;
}

static int commit(struct transfer *transfer, struct error *error)
{
	struct lease *lease = transfer->lease;
	const bool was_delivered = lease->delivered;
	int r = note_delivery(transfer, error);

	if (r < 0)
		return r;
	lease->phase = LEASE_ATTACHED;
	lease->delivered = true;
	r = journal_save(transfer->paths->runtime_dir, lease, error);
	if (r < 0) {
		lease->phase = LEASE_ATTACHING;
		lease->delivered = was_delivered;
	}
	return r;
}

const struct step step_commit = { "commit", commit, NULL, UNDO_ANYWHERE };
