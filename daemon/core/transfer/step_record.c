/* SPDX-License-Identifier: Apache-2.0 */
/* The steps that write the lease, and the reading back that ends it. */
#include <net/if.h>

#include "base/text.h"
#include "core/store/journal.h"
#include "core/transfer/locate.h"
#include "core/transfer/steps.h"
#include "kernel/attributes.h"
#include "kernel/host_addressing.h"
#include "kernel/nsid.h"
#include "kernel/programs.h"
#include "kernel/uppers.h"

/* A macvlan that is made directly in another namespace raises no event here. */
static int refuse_if_under_another(const struct transfer *transfer, struct error *error)
{
	CLEANUP(uppers_clear) struct uppers uppers = { 0 };
	int r = nsids_assign_visible(transfer->host, error);

	if (r == 0)
		r = uppers_add_peers(transfer->host, -1, &uppers, error);
	for (size_t i = 0; r == 0 && i < uppers.count; i++)
		if (uppers.items[i].lower == transfer->facts.ifindex)
			r = error_set(error, -EBUSY, "the %s %s in another namespace is above it",
				      uppers.items[i].kind, uppers.items[i].name);
	return r;
}

/* The survey that the plan used may be seconds old. */
static int find_fit_device(struct transfer *transfer, struct error *error)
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
	transfer->unfit = r == -ENODEV || r == -EBUSY;
	transfer->at = r == 0 ? transfer->host : NULL;
	return r;
}

static int read_baseline(const struct transfer *transfer, struct baseline **ret,
			 struct error *error)
{
	CLEANUP(baseline_free) struct baseline *baseline = calloc(1, sizeof(*baseline));
	const struct lease *lease = transfer->lease;
	const struct vf vf = transfer_vf(transfer);
	const struct link *link = &transfer->link;
	int r;

	if (!baseline || strv_add_all(&baseline->altnames, &link->altnames) < 0)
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
	if (r == 0 && lease->hardware.is_vf)
		r = vf_read(&vf, &baseline->vf, error);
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

static int verify_names(const struct transfer *transfer, struct error *error)
{
	const struct baseline *baseline = transfer->lease->baseline;
	const struct marker marker = marker_of(transfer->lease);
	const struct strv *altnames = &transfer->link.altnames;

	if (!text_equal(transfer->link.name, baseline->name))
		return error_set(error, -EUCLEAN, "its name is %s, not %s", transfer->link.name,
				 baseline->name);
	for (size_t i = 0; i < altnames->count; i++)
		if (!strv_contains(&baseline->altnames, altnames->items[i]) &&
		    !text_equal(altnames->items[i], marker.text))
			return error_set(error, -EUCLEAN, "it has the altname %s",
					 altnames->items[i]);
	for (size_t i = 0; i < baseline->altnames.count; i++)
		if (!strv_contains(altnames, baseline->altnames.items[i]))
			return error_set(error, -EUCLEAN, "it lacks the altname %s",
					 baseline->altnames.items[i]);
	return 0;
}

static int verify_mac(const char *what, const struct hwaddr *is, const struct hwaddr *was,
		      struct error *error)
{
	if (hwaddr_equal(is, was))
		return 0;
	return error_set(error, -EUCLEAN, "its %s is %s, not %s", what, hwaddr_text(is).text,
			 hwaddr_text(was).text);
}

static int verify_vf(const struct transfer *transfer, struct error *error)
{
	const struct vf_state *was = &transfer->lease->baseline->vf;
	const struct vf vf = transfer_vf(transfer);
	struct vf_state is;
	const int r = vf_read(&vf, &is, error);

	if (r < 0)
		return r;
	for (enum vf_setting i = 0; i < VF_SETTING_COUNT; i++)
		if (was->settings.present[i] && is.settings.value[i] != was->settings.value[i])
			return error_set(error, -EUCLEAN, "its %s is %u, not %u",
					 vf_setting_name(i), is.settings.value[i],
					 was->settings.value[i]);
	return verify_mac("admin MAC", &is.admin_mac, &was->admin_mac, error);
}

static int verify(struct transfer *transfer, struct error *error)
{
	const struct lease *lease = transfer->lease;
	const struct baseline *baseline = lease->baseline;
	const struct link *link = &transfer->link;
	int r = transfer->gone ? 0 : locate_on_host(transfer, error);

	if (r < 0 || transfer->gone)
		return r;
	if (lease->hardware.pci[0] &&
	    !text_equal(transfer->facts.hardware.driver, lease->hardware.driver))
		return error_set(error, -EUCLEAN, "its driver is %s, not %s",
				 transfer->facts.hardware.driver, lease->hardware.driver);
	if ((bool)(link->flags & IFF_UP) != baseline->up)
		return error_set(error, -EUCLEAN, "it is %s", baseline->up ? "down" : "up");
	r = verify_names(transfer, error);
	if (r == 0)
		r = verify_mac("MAC", &link->mac, &baseline->mac, error);
	if (r == 0 && lease->hardware.is_vf)
		r = verify_vf(transfer, error);
	if (r == 0)
		r = attributes_verify(transfer->host, link->ifindex, baseline->attributes, error);
	if (r == 0)
		r = programs_verify(transfer->host, link->ifindex, transfer->paths->bpf_dir,
				    lease->hardware.id, baseline->programs, error);
	if (r == 0)
		r = host_addressing_verify(transfer->host, link->ifindex, baseline->addressing,
					   error);
	return r;
}

const struct step step_record = { "record", record, verify, UNDO_ANYWHERE };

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

static int commit(struct transfer *transfer, struct error *error)
{
	struct lease *lease = transfer->lease;
	const bool was_delivered = lease->delivered;
	int r = locate_refresh(transfer, error);

	if (r < 0)
		return r;
	lease->pod_mac = transfer->link.mac;
	lease->pod_mtu = transfer->link.mtu;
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
