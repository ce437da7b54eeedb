/* SPDX-License-Identifier: Apache-2.0 */
/* The RDMA device that goes with a link. Moving either can destroy the other and make it anew,
 * under another name or number, so each is looked up again after every move. */
#include "attach/locate.h"
#include "attach/rdma_name.h"
#include "attach/rebind.h"
#include "attach/steps.h"
#include "attach/traffic_class.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "kernel/scan/rdma_fitness.h"

#define REAPPEAR_USEC (10 * USEC_PER_SEC)

int rdma_find(struct lease_op *op, bool in_pod, struct error *error)
{
	CLEANUP(rdma_devices_clear) struct rdma_devices devices = { 0 };
	const bool with_link =
		lease_has_own_link(op->lease) && op->at && op->at == (in_pod ? op->pod : op->host);
	struct rdma_device *known = &op->lease->rdma.device;
	const int r = rdma_list(in_pod ? op->netns_fd : -1, &devices, error);
	const struct rdma_device *found;
	struct rdma_device now;

	if (r < 0)
		return r;
	found = rdma_recognise(&devices, known, with_link ? op->link.ifindex : 0);
	if (!found || !found->nodes[RDMA_NODE_UVERBS].path[0])
		return error_set(error, -ENXIO, "its RDMA device %s is not %s", known->name,
				 in_pod && op->lease->rdma.moved ? "in the workload"
								 : "on the host");
	now = *found;
	TEXT_COPY(now.pci, known->pci);
	*known = now;
	return 0;
}

/* The kernel gives a device that it makes anew the lowest free node. One at a time, each gets its
 * own back, which is the one that its containers were given. */
static int lock(struct lease_op *op, struct error *error)
{
	if (lease_has_rdma(op->lease) && op->rdma_lock < 0) {
		const int fd = pf_lock(op->paths, RDMA_LOCK, error);

		if (fd < 0)
			return fd;
		op->rdma_lock = fd;
	}
	return 0;
}

int rdma_record(struct lease_op *op, struct error *error)
{
	const struct rdma_device *device = &op->info.rdma;
	struct lease *lease = op->lease;
	enum rdma_mode mode = RDMA_ABSENT;
	const char *unfit;
	int r = rdma_mode_read(&mode, error);

	if (r == 0)
		r = scan_add_rdma(&op->info, 1, error);
	if (r < 0)
		return r;
	if (mode == RDMA_EXCLUSIVE && lease_is_share(lease))
		return error_set(error, -EBUSY, "the kernel's RDMA namespace mode is exclusive");
	unfit = rdma_unfit_reason(&op->info, true, mode);
	if (unfit)
		return error_set(error, device->name[0] ? -EBUSY : -ENODEV, "%s", unfit);
	lease->rdma.device = *device;
	lease->rdma.moved = mode == RDMA_EXCLUSIVE;
	return 0;
}

/* An IPoIB link is made anew when its RDMA device moves: on the host, or where that goes. */
static int find_link_again(struct lease_op *op, struct error *error)
{
	const uint64_t deadline_usec = clock_now_usec() + REAPPEAR_USEC;
	int r;

	do {
		r = locate_in_pod(op, error);
		if (r == -ENODEV)
			r = locate_on_host(op, error);
	} while (r == -ENODEV && clock_pause_before(deadline_usec));
	return r;
}

static int keep_link_in_pod(struct lease_op *op, struct error *error)
{
	struct lease *lease = op->lease;
	const struct link *link = &op->link;
	int r = find_link_again(op, error);

	if (r == 0)
		r = step_attributes.apply(op, error);
	if (r < 0)
		return r;
	if (op->at == op->host)
		return step_move.apply(op, error);
	lease->pod_ifindex = (uint32_t)link->ifindex;
	if (text_equal(link->name, lease->settings.name))
		return 0;
	return link_rename(op->pod, link->ifindex, lease->settings.name, error);
}

/* -ENXIO: not yet. The device that the host showed may have been about to end. */
static int bring_in(struct lease_op *op, struct error *error)
{
	const struct lease_rdma *rdma = &op->lease->rdma;
	int r = rdma_find(op, true, error);

	if (r != -ENXIO || !rdma->moved)
		return r;
	r = rdma_find(op, false, error);
	if (r == 0)
		r = rdma_move(-1, rdma->device.index, op->netns_fd, error);
	if (r < 0)
		return r == -ENODEV ? -ENXIO : r;
	r = keep_link_in_pod(op, error);
	return r < 0 ? r : rdma_find(op, true, error);
}

static int follow_link(struct lease_op *op, struct error *error)
{
	const uint64_t deadline_usec = clock_now_usec() + REAPPEAR_USEC;
	int r;

	if (!lease_has_rdma(op->lease))
		return 0;
	do
		r = bring_in(op, error) ?: traffic_class_apply(op->lease, error);
	while (r == -ENXIO && !op->cancelled && clock_pause_before(deadline_usec));
	fd_close(&op->rdma_lock);
	return r;
}

/* That of a namespace which has died returns to the host by itself. */
static int move_to_host(struct lease_op *op, struct error *error)
{
	const struct lease_rdma *rdma = &op->lease->rdma;
	const char *name = op->lease->baseline->rdma_name;
	int r = lock(op, error);

	if (r < 0 || !rdma->moved || !op->pod)
		return r;
	r = rdma_find(op, true, error);
	if (r < 0)
		return r == -ENXIO ? 0 : r;
	/* The workload's name for it could clash on the host. If this fails, it is renamed there.
	 */
	if (!text_equal(rdma->device.name, name))
		rdma_rename(op->netns_fd, rdma->device.index, name, NULL);
	r = rdma_move(op->netns_fd, rdma->device.index, op->host_netns_fd, error);
	return r == 0 && op->at == op->pod ? find_link_again(op, error) : r;
}

static int save(const struct lease_op *op, struct baseline *baseline, struct error *error)
{
	return traffic_class_save(op->lease, baseline, error);
}

const struct step step_rdma = {
	.name = "rdma",
	.save = save,
	.apply = follow_link,
	.undo = move_to_host,
};

/* A name that the kernel has just given is as good as the old one, if that has gone to a device
 * which is not ours to rename. A name that a workload may have chosen is not. */
static int take_name(struct lease_op *op, bool named_by_kernel, struct error *error)
{
	struct lease *lease = op->lease;
	struct rdma_device *device = &lease->rdma.device;
	const int r = rdma_name_take(op->paths, device, lease->baseline->rdma_name, error);

	if (r == 0)
		TEXT_COPY(device->name, lease->baseline->rdma_name);
	if (r != -EEXIST || !named_by_kernel)
		return r;
	log_about(LOG_WARNING, owner_title(&lease->owner).text, lease->hardware.id,
		  "its RDMA device is now %s, since another has taken the name %s", device->name,
		  lease->baseline->rdma_name);
	TEXT_COPY(lease->baseline->rdma_name, device->name);
	return 0;
}

static int restore_name(struct lease_op *op, struct error *error)
{
	const uint64_t deadline_usec = clock_now_usec() + REAPPEAR_USEC;
	const struct rdma_device *device = &op->lease->rdma.device;
	const uint32_t former_index = device->index;
	int r = lock(op, error);

	if (r < 0 || !lease_has_rdma(op->lease))
		return r;
	do
		r = rdma_find(op, false, error) ?: traffic_class_restore(op->lease, error);
	while (r == -ENXIO && clock_pause_before(deadline_usec));
	if (r == 0 && !text_equal(device->name, op->lease->baseline->rdma_name))
		r = take_name(op, op->rebound || device->index != former_index, error);
	fd_close(&op->rdma_lock);
	return r;
}

/* Until the device has followed its link. */
static int lock_for_move(struct lease_op *op, struct error *error)
{
	return lease_has_link(op->lease) ? lock(op, error) : 0;
}

static int verify_name(struct lease_op *op, struct error *error)
{
	const struct lease *lease = op->lease;
	int r;

	if (!lease_has_rdma(lease))
		return 0;
	r = rdma_find(op, false, error);
	if (r == 0 && !text_equal(lease->rdma.device.name, lease->baseline->rdma_name))
		return error_set(error, -EUCLEAN, "its RDMA device is named %s, not %s",
				 lease->rdma.device.name, lease->baseline->rdma_name);
	return r;
}

const struct step step_rdma_return = {
	.name = "rdma-home",
	.apply = lock_for_move,
	.undo = restore_name,
	.verify = verify_name,
	.undo_place = UNDO_ON_HOST,
};
