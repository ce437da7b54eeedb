/* SPDX-License-Identifier: Apache-2.0 */
#include "attach/locate.h"

#include <fcntl.h>
#include <linux/netlink.h>

#include "attach/kind_ops.h"
#include "attach/netns_snapshot.h"
#include "attach/rebind.h"
#include "base/clock.h"
#include "base/text.h"
#include "kernel/netlink/netlink.h"
#include "kernel/ns/netns.h"

#define NEW_LINK_USEC (30 * USEC_PER_SEC)

struct marker marker_of(const struct lease *lease)
{
	struct marker marker = { "" };

	if (!lease_has_function(lease))
		TEXT_FORMAT(marker.text, MARKER_PREFIX "%s", lease->token);
	return marker;
}

bool marker_is_one(const char *altname)
{
	return text_after(altname, MARKER_PREFIX);
}

static void settle_on(struct lease_op *op, struct netlink *netlink, struct link *link)
{
	link_clear(&op->link);
	op->link = *link;
	*link = (struct link){ 0 };
	op->at = netlink;
}

/* 0: it is another link. The higher, the surer. */
static int likeness(const struct lease_op *op, const struct link *link, bool in_pod)
{
	const struct lease *lease = op->lease;
	const int by_kind = kind_ops[lease->kind]->likeness(lease, link, in_pod);

	if (by_kind < 0)
		return 0;
	if (strv_contains(&link->altnames, marker_of(lease).text))
		return 3;
	return in_pod && link->ifindex == (int)lease->pod_ifindex ? 2 : by_kind;
}

static int search(struct lease_op *op, struct netlink *netlink, struct error *error)
{
	CLEANUP(links_clear) struct links links = { 0 };
	int r = link_list(netlink, &links, error);
	struct link *best = NULL;
	int best_likeness = 0;

	if (r == 0 && netlink == op->pod)
		r = links_confirm(netlink, (int)op->lease->pod_ifindex, &links, error);
	if (r < 0)
		return r;
	for (size_t i = 0; i < links.count; i++) {
		const int score = likeness(op, &links.items[i], netlink == op->pod);

		if (score > best_likeness) {
			best = &links.items[i];
			best_likeness = score;
		}
	}
	if (!best)
		return error_set(error, -ENODEV, "its link is not there");
	settle_on(op, netlink, best);
	return 0;
}

int locate_in_pod(struct lease_op *op, struct error *error)
{
	op->at = NULL;
	if (!op->pod)
		return error_set(error, -ENODEV, "the namespace is gone");
	return search(op, op->pod, error);
}

int locate_on_host(struct lease_op *op, struct error *error)
{
	CLEANUP(link_clear) struct link link = { 0 };
	const struct lease *lease = op->lease;
	int r;

	op->at = NULL;
	if (lease->hardware.pci[0]) {
		r = scan_one(lease->hardware.id, &op->info, error);
		if (r == 0 && !op->info.ifindex)
			return error_set(error, -ENODEV, "it has no link on the host");
		if (r == 0)
			r = link_get(op->host, op->info.ifindex, &link, error);
	} else {
		r = link_get_by_name(op->host, marker_of(lease).text, &link, error);
		if (r == -ENODEV && lease->baseline->parent[0])
			return search(op, op->host, error);
	}
	if (r == 0)
		settle_on(op, op->host, &link);
	return r;
}

int locate_refresh(struct lease_op *op, struct error *error)
{
	CLEANUP(link_clear) struct link link = { 0 };
	const int r = link_get(op->at, op->link.ifindex, &link, error);

	if (r == 0)
		settle_on(op, op->at, &link);
	return r;
}

int locate_wait_for_link(const char *id, struct device_info *ret, struct error *error)
{
	const uint64_t deadline_usec = clock_now_usec() + NEW_LINK_USEC;
	int r;

	do
		r = scan_one(id, ret, error);
	while (r == 0 && !(ret->ifindex && scan_is_settled(ret)) &&
	       clock_pause_before(deadline_usec));
	if (r == 0 && !ret->ifindex)
		return error_set(error, -ENOLINK, "its driver made no link");
	return r;
}

int locate_after_rebind(struct lease_op *op, struct error *error)
{
	const struct hardware *hardware = &op->lease->hardware;
	const char *rdma_name =
		op->lease->rdma.device.pci[0] ? op->lease->baseline->rdma_name : NULL;
	int r;

	op->at = NULL;
	op->rebound = true;
	/* A step that failed may have left it taken, and the rebind takes it itself. */
	fd_close(&op->rdma_lock);
	r = rebind_driver(op->paths, hardware, rdma_name, error);
	if (r == 0)
		r = locate_wait_for_link(hardware->id, &op->info, error);
	return r < 0 ? error_prefix(error, r, "rebinding failed") : locate_on_host(op, error);
}

static int search_namespace(int netns_fd, void *userdata)
{
	struct lease_op *op = userdata;

	netlink_free(&op->elsewhere);
	fd_close(&op->elsewhere_fd);
	op->elsewhere_fd = fcntl(netns_fd, F_DUPFD_CLOEXEC, 3);
	if (op->elsewhere_fd < 0)
		return -errno;
	return netlink_open(op->elsewhere_fd, NETLINK_ROUTE, &op->elsewhere) == 0 &&
	       search(op, op->elsewhere, NULL) == 0;
}

int locate_elsewhere(struct lease_op *op, struct error *error)
{
	const struct lease *lease = op->lease;
	int r;

	if (!netns_snapshot_may_have_link(op->netns_snapshot, marker_of(lease).text,
					  lease->baseline->parent))
		return -ENODEV;
	r = netns_each_visible(search_namespace, op);
	if (r > 0)
		return 0;
	netlink_free(&op->elsewhere);
	fd_close(&op->elsewhere_fd);
	return r < 0 ? error_errno(error, r, "cannot look through the namespaces") : -ENODEV;
}
