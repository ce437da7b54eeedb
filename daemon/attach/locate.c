/* SPDX-License-Identifier: Apache-2.0 */
#include "attach/locate.h"

#include <fcntl.h>
#include <linux/netlink.h>

#include "attach/steps.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "kernel/netlink/netlink.h"
#include "kernel/ns/netns.h"
#include "kernel/pci/pci.h"

/* The kernel empties a dead namespace some time after its last user has gone. */
#define RETURN_USEC (3 * USEC_PER_SEC)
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
	const struct baseline *baseline = lease->baseline;
	const bool same_index = in_pod && link->ifindex == (int)lease->pod_ifindex;

	if (lease->kind == LEASE_MACVLAN ? !text_equal(link->kind, "macvlan")
					 : !text_equal(link->kind, baseline->kind) ||
						   !text_equal(link->parent, baseline->parent))
		return 0;
	if (strv_contains(&link->altnames, marker_of(lease).text))
		return 3;
	if (same_index)
		return 2;
	/* A macvlan is made with its MAC, and marked only then. */
	if (lease->kind == LEASE_MACVLAN)
		return in_pod && hwaddr_equal(&link->mac, &lease->pod_mac);
	return baseline->parent[0] ? 1 : 0;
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

/* udev renames a link that is new or has come home by itself, and adds altnames to it. */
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

int locate_after_rebind(struct lease_op *op, struct error *error)
{
	const struct hardware *hardware = &op->lease->hardware;
	int r;

	op->at = NULL;
	op->rebound = true;
	r = pci_rebind(hardware->pci, hardware->driver, error);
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

static int locate_elsewhere(struct lease_op *op, struct error *error)
{
	const int r = netns_each_visible(search_namespace, op);

	if (r > 0 && op->lease->kind == LEASE_MACVLAN)
		return 0;
	if (r > 0) {
		/* The host is among the visible ones, and the link may have just got there. */
		struct netlink *found = op->at;

		if (locate_settled(op, NULL) < 0)
			op->at = found;
		return 0;
	}
	netlink_free(&op->elsewhere);
	fd_close(&op->elsewhere_fd);
	return r < 0 ? error_errno(error, r, "cannot look through the namespaces") : -ENODEV;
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

static int locate_link(struct lease_op *op, struct error *error)
{
	const struct lease *lease = op->lease;
	int r = locate_in_pod(op, error);

	if (r == -ENODEV)
		r = locate_settled(op, error);
	if (r == -ENODEV && !is_unplugged(lease))
		r = locate_elsewhere(op, error);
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

static int locate_macvlan(struct lease_op *op, struct error *error)
{
	int r = locate_in_pod(op, error);

	if (r == -ENODEV && op->lease->was_attached)
		r = locate_elsewhere(op, error);
	return r == -ENODEV ? 0 : r;
}

static int locate_function(struct lease_op *op, struct error *error)
{
	const int r = scan_one(op->lease->hardware.id, &op->info, error);

	op->at = r == 0 ? op->host : NULL;
	op->gone = r == -ENODEV;
	return r == 0 || op->gone ? vfio_take_back(op, error) : r;
}

int locate_anywhere(struct lease_op *op, struct error *error)
{
	if (op->lease->kind == LEASE_LINK)
		return locate_link(op, error);
	if (op->lease->kind == LEASE_VFIO)
		return locate_function(op, error);
	return op->lease->kind == LEASE_MACVLAN ? locate_macvlan(op, error) : 0;
}
