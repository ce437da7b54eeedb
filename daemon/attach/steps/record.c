/* SPDX-License-Identifier: Apache-2.0 */
/* The steps that write the lease. */
#include <net/if.h>

#include "attach/locate.h"
#include "attach/steps.h"
#include "base/text.h"
#include "kernel/bpf/programs.h"
#include "kernel/bpf/uppers_probe.h"
#include "kernel/ip/host_addressing.h"
#include "kernel/ip/host_sysctls.h"
#include "kernel/link/attributes.h"
#include "kernel/link/uppers.h"
#include "kernel/netlink/nsid.h"
#include "store/lease_file.h"

/* A macvlan that is made directly in another namespace raises no event here. */
static int refuse_if_under_another(const struct lease_op *op, struct error *error)
{
	CLEANUP(uppers_clear) struct uppers uppers = { 0 };
	int r;

	if (!uppers_may_exist(-1, op->info.ifindex))
		return 0;
	r = nsids_assign_visible(op->host, error);
	if (r == 0)
		r = uppers_add_peers(op->host, -1, &uppers, error);
	for (size_t i = 0; r == 0 && i < uppers.count; i++)
		if (uppers.items[i].lower == op->info.ifindex)
			r = error_set(error, -EBUSY, "the %s %s in another namespace is above it",
				      uppers.items[i].kind, uppers.items[i].name);
	return r;
}

static int find_link(struct lease_op *op, struct error *error)
{
	const struct device_info *info = &op->info;
	int r = scan_one(op->lease->hardware.id, &op->info, error);

	if (r == 0 && !info->ifindex)
		r = error_set(error, -ENODEV, "it has no link on the host");
	if (r == 0 && info->host_use[0])
		r = error_set(error, -EBUSY, "%s", info->host_use);
	if (r == 0 && info->marker[0])
		r = error_set(error, -EBUSY, "it is lent already, as %s", info->marker);
	if (r == 0)
		r = refuse_if_under_another(op, error);
	if (r == 0) {
		link_clear(&op->link);
		r = link_get(op->host, info->ifindex, &op->link, error);
	}
	return r;
}

static int find_group(struct lease_op *op, struct error *error)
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

static int find_hca(struct lease_op *op, struct error *error)
{
	struct lease *lease = op->lease;
	const int r = scan_one(hardware_hca_of(lease->hardware.id).text, &op->info, error);

	if (r < 0 || lease->kind != LEASE_MACVLAN)
		return r;
	lease->pod_mac = mac_for_macvlan(lease);
	return op->info.ifindex ? 0 : error_set(error, -ENODEV, "it has no link on the host");
}

/* The scan that the plan used may be seconds old. */
static int find_fit_device(struct lease_op *op, struct error *error)
{
	const struct lease *lease = op->lease;
	int r;

	if (lease_is_share(lease))
		r = find_hca(op, error);
	else
		r = lease->kind == LEASE_VFIO ? find_group(op, error) : find_link(op, error);
	if (r == 0 && lease_has_rdma(lease))
		r = rdma_record(op, error);
	op->try_another = r == -ENODEV || r == -EBUSY;
	op->at = r == 0 && !lease_is_share(lease) ? op->host : NULL;
	return r;
}

static int read_link(const struct lease_op *op, struct baseline *baseline, struct error *error)
{
	const struct lease *lease = op->lease;
	const struct link *link = &op->link;
	int r;

	if (strv_add_all(&baseline->altnames, &link->altnames) < 0)
		return error_no_memory(error);
	TEXT_COPY(baseline->name, link->name);
	TEXT_COPY(baseline->kind, link->kind);
	TEXT_COPY(baseline->parent, link->parent);
	baseline->mac = link->mac;
	baseline->up = link->flags & IFF_UP;
	r = attributes_read(op->host, link->ifindex, &baseline->attributes, error);
	if (r == 0)
		r = programs_read(op->host, link->ifindex, op->paths->bpf_dir, lease->hardware.id,
				  &baseline->programs, error);
	if (r == 0)
		r = host_addressing_read(op->host, link->ifindex, &baseline->addressing, error);
	if (r == 0)
		r = host_sysctls_read(op->host, link, &baseline->sysctls, error);
	return r;
}

static int read_guids(const struct lease_op *op, struct vf_guids *guids, struct error *error)
{
	const struct vf vf = lease_op_vf(op);
	const int r = op->lease->hardware.is_vf ? vf_guids_read(&vf, guids, error) : 0;

	if (r < 0 || guids->present)
		return r;
	return error_set(error, -EOPNOTSUPP,
			 "guid is for InfiniBand VFs, and driver %s reports none for this device",
			 op->info.hardware.driver);
}

static int read_baseline(const struct lease_op *op, struct baseline **ret, struct error *error)
{
	CLEANUP(baseline_free) struct baseline *baseline = calloc(1, sizeof(*baseline));
	const struct lease *lease = op->lease;
	const struct vf vf = lease_op_vf(op);
	int r = 0;

	if (!baseline)
		return error_no_memory(error);
	TEXT_COPY(baseline->rdma_name, lease->rdma.device.name);
	if (lease->kind == LEASE_LINK)
		r = read_link(op, baseline, error);
	if (r == 0 && lease->hardware.is_vf && !lease_is_share(lease))
		r = vf_read(&vf, &baseline->vf, error);
	if (r == 0 && lease->settings.guid)
		r = read_guids(op, &baseline->guids, error);
	if (r == 0)
		*ret = TAKE_PTR(baseline);
	return r;
}

static int record(struct lease_op *op, struct error *error)
{
	struct lease *lease = op->lease;
	struct baseline *previous = lease->baseline;
	int r = 0;

	/* A lease that is being put back keeps its baseline, unless the link is a new one that only
	 * has the name of the old. */
	if (!op->at) {
		r = find_fit_device(op, error);
		if (r == 0)
			r = read_baseline(op, &lease->baseline, error);
		if (r < 0)
			return r;
		if (!lease_is_share(lease))
			lease->hardware = op->info.hardware;
	}
	lease->phase = LEASE_ATTACHING;
	r = lease_file_save(op->paths->runtime_dir, lease, error);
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

static int mark(struct lease_op *op, struct error *error)
{
	const struct marker marker = marker_of(op->lease);

	if (!marker.text[0] || strv_contains(&op->link.altnames, marker.text))
		return 0;
	return link_add_altname(op->at, op->link.ifindex, marker.text, error);
}

/* The marker stays until record_close(): without it a failed release could not be tried again. */
const struct step step_mark = { "mark", mark, NULL, UNDO_ON_HOST };

int record_close(struct lease_op *op, struct error *error)
{
	const struct marker marker = marker_of(op->lease);

	if (op->at && strv_contains(&op->link.altnames, marker.text)) {
		const int r = link_remove_altname(op->at, op->link.ifindex, marker.text, error);

		if (r < 0)
			return r;
	}
	return lease_file_remove(op->paths->runtime_dir, op->lease, error);
}

static int note_attached(struct lease_op *op, struct error *error)
{
	struct lease *lease = op->lease;
	const int r = lease_has_link(lease) ? locate_refresh(op, error) : 0;

	if (r < 0)
		return r;
	lease->pod_mac = lease_has_link(lease) ? op->link.mac : lease->settings.mac;
	lease->pod_mtu = op->link.mtu;
	lease->announced = lease->announced || !lease_has_link(lease);
	return 0;
}

static int commit(struct lease_op *op, struct error *error)
{
	struct lease *lease = op->lease;
	const bool was_delivered = lease->was_attached;
	int r = note_attached(op, error);

	if (r < 0)
		return r;
	lease->phase = LEASE_ATTACHED;
	lease->was_attached = true;
	r = lease_file_save(op->paths->runtime_dir, lease, error);
	if (r < 0) {
		lease->phase = LEASE_ATTACHING;
		lease->was_attached = was_delivered;
	}
	return r;
}

const struct step step_commit = { "commit", commit, NULL, UNDO_ANYWHERE };
