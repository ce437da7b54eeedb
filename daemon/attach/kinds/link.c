/* SPDX-License-Identifier: Apache-2.0 */
/* The device's own link, which moves into the workload. */
#include "attach/kind_ops.h"
#include "attach/locate.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "kernel/bpf/uppers_probe.h"
#include "kernel/link/uppers.h"
#include "kernel/netlink/nsid.h"
#include "kernel/pci/pci.h"

/* The kernel empties a dead namespace some time after its last user has gone. */
#define RETURN_USEC (3 * USEC_PER_SEC)

static const char *unavailable(const struct device_info *info, bool settling)
{
	if (info->ifindex || settling)
		return NULL;
	return vfio_is_driver(info->hardware.driver) ? "it is bound to VFIO"
						     : "it has no link on the host";
}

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

static int find(struct lease_op *op, struct error *error)
{
	const struct device_info *info = &op->info;
	int r = scan_one(op->lease->hardware.id, &op->info, error);

	if (r == 0 && !info->ifindex)
		r = error_set(error, -ENODEV, "it has no link on the host");
	if (r == 0 && host_use_of(info, op->lease->allow_default_route))
		r = error_set(error, -EBUSY, "%s", info->host_use);
	if (r == 0 && info->marker[0])
		r = error_set(error, -EBUSY, "it is leased already, as %s", info->marker);
	if (r == 0)
		r = refuse_if_under_another(op, error);
	if (r == 0) {
		link_clear(&op->link);
		r = link_get(op->host, info->ifindex, &op->link, error);
	}
	return r;
}

static int likeness(const struct lease *lease, const struct link *link, bool in_pod)
{
	const struct baseline *baseline = lease->baseline;

	(void)in_pod;
	if (!text_equal(link->kind, baseline->kind) || !text_equal(link->parent, baseline->parent))
		return -1;
	return baseline->parent[0] ? 1 : 0;
}

/* udev renames a link that is new or has returned to the host by itself, and adds altnames to it.
 */
static int locate_settled(struct lease_op *op, struct error *error)
{
	int r = locate_on_host(op, error);

	if (r < 0 || !op->lease->hardware.pci[0])
		return r;
	/* udev may have finished since the link was read. */
	if (scan_is_settled(&op->info))
		return locate_refresh(op, error);
	r = locate_wait_for_link(op->lease->hardware.id, &op->info, error);
	return r < 0 ? r : locate_on_host(op, error);
}

static int locate_moved(struct lease_op *op, struct error *error)
{
	const int r = locate_elsewhere(op, error);
	struct netlink *found = op->at;

	/* The host is among the visible ones, and the link may have just got there. */
	if (r == 0 && locate_settled(op, NULL) < 0)
		op->at = found;
	return r;
}

static int wait_for_return(struct lease_op *op, struct error *error)
{
	const uint64_t deadline_usec = clock_now_usec() + RETURN_USEC;
	int r;

	do
		r = locate_settled(op, error);
	while (r == -ENODEV && clock_pause_before(deadline_usec));
	return r;
}

static bool is_unplugged(const struct lease *lease)
{
	return lease->hardware.pci[0] && !pci_exists(lease->hardware.pci);
}

static int locate(struct lease_op *op, struct error *error)
{
	const struct lease *lease = op->lease;
	int r = locate_in_pod(op, error);

	if (r == -ENODEV)
		r = locate_settled(op, error);
	if (r == -ENODEV && !is_unplugged(lease))
		r = locate_moved(op, error);
	if (r == -ENODEV && !is_unplugged(lease) && lease->baseline->parent[0])
		r = wait_for_return(op, error);
	if (r != -ENODEV)
		return r;

	/* A virtual link dies with its namespace. */
	op->gone = !lease->hardware.pci[0] || is_unplugged(lease);
	if (op->gone)
		return 0;
	if (!op->may_rebind || op->rebound)
		return error_set(error, -ENOLINK, "its link is in no visible namespace");
	log_about(LOG_WARNING, owner_title(&lease->owner).text, lease->hardware.id,
		  "its link is in no visible namespace; rebinding the driver");
	return locate_after_rebind(op, error);
}

static int check(struct lease_op *op, struct error *error)
{
	const struct lease *lease = op->lease;
	const struct device_info *info = &op->info;
	int r = locate_in_pod(op, error);
	bool renamed;

	if (r != -ENODEV)
		return r;
	/* A link without a PCI address goes by the name that it has returned to the host under. */
	renamed = !lease->hardware.pci[0] && locate_on_host(op, NULL) == 0;
	r = scan_one(renamed ? op->link.name : lease->hardware.id, &op->info, error);
	if (r == -ENODEV)
		return error_set(error, r, "the device has disappeared%s",
				 lease->hardware.pci[0] ? "" : ", or has left the workload");
	if (r < 0)
		return r;
	if (!info->ifindex)
		return error_set(error, -ENODEV, "its link has left the workload");
	if (host_use_of(info, lease->allow_default_route))
		return error_set(error, -EBUSY, "its link is on the host, where %s",
				 info->host_use);
	return CHECK_ON_HOST;
}

const struct kind_ops link_ops = {
	.steps = STEPS_OWN_LINK | STEPS_FUNCTION | STEPS_INTERFACE | STEPS_VERBS,
	.unavailable = unavailable,
	.find = find,
	.likeness = likeness,
	.locate = locate,
	.check = check,
};
