/* SPDX-License-Identifier: Apache-2.0 */
#include "core/transfer/locate.h"

#include <fcntl.h>
#include <linux/netlink.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "kernel/netlink.h"
#include "kernel/netns.h"
#include "kernel/pci.h"

/* The kernel empties a dead namespace some time after its last user has gone. */
#define HOMECOMING_USEC (3 * USEC_PER_SEC)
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

static void settle_on(struct transfer *transfer, struct netlink *netlink, struct link *link)
{
	link_clear(&transfer->link);
	transfer->link = *link;
	*link = (struct link){ 0 };
	transfer->at = netlink;
}

/* 0: it is another link. The higher, the surer. */
static int likeness(const struct transfer *transfer, const struct link *link, bool in_pod)
{
	const struct lease *lease = transfer->lease;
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

static int search(struct transfer *transfer, struct netlink *netlink, struct error *error)
{
	CLEANUP(links_clear) struct links links = { 0 };
	int r = link_list(netlink, &links, error);
	struct link *best = NULL;
	int best_likeness = 0;

	if (r == 0 && netlink == transfer->pod)
		r = links_confirm(netlink, (int)transfer->lease->pod_ifindex, &links, error);
	if (r < 0)
		return r;
	for (size_t i = 0; i < links.count; i++) {
		const int score = likeness(transfer, &links.items[i], netlink == transfer->pod);

		if (score > best_likeness) {
			best = &links.items[i];
			best_likeness = score;
		}
	}
	if (!best)
		return error_set(error, -ENODEV, "its link is not there");
	settle_on(transfer, netlink, best);
	return 0;
}

int locate_in_pod(struct transfer *transfer, struct error *error)
{
	transfer->at = NULL;
	if (!transfer->pod)
		return error_set(error, -ENODEV, "the namespace is gone");
	return search(transfer, transfer->pod, error);
}

int locate_on_host(struct transfer *transfer, struct error *error)
{
	CLEANUP(link_clear) struct link link = { 0 };
	const struct lease *lease = transfer->lease;
	int r;

	transfer->at = NULL;
	if (lease->hardware.pci[0]) {
		r = survey_one(lease->hardware.id, &transfer->facts, error);
		if (r == 0 && !transfer->facts.ifindex)
			return error_set(error, -ENODEV, "it has no link on the host");
		if (r == 0)
			r = link_get(transfer->host, transfer->facts.ifindex, &link, error);
	} else {
		r = link_get_by_name(transfer->host, marker_of(lease).text, &link, error);
		if (r == -ENODEV && lease->baseline->parent[0])
			return search(transfer, transfer->host, error);
	}
	if (r == 0)
		settle_on(transfer, transfer->host, &link);
	return r;
}

int locate_refresh(struct transfer *transfer, struct error *error)
{
	CLEANUP(link_clear) struct link link = { 0 };
	const int r = link_get(transfer->at, transfer->link.ifindex, &link, error);

	if (r == 0)
		settle_on(transfer, transfer->at, &link);
	return r;
}

int locate_wait_for_link(const char *id, struct surveyed *ret, struct error *error)
{
	const uint64_t deadline_usec = clock_now_usec() + NEW_LINK_USEC;
	int r;

	do
		r = survey_one(id, ret, error);
	while (r == 0 && !(ret->ifindex && survey_is_settled(ret)) &&
	       clock_pause_before(deadline_usec));
	if (r == 0 && !ret->ifindex)
		return error_set(error, -ENOLINK, "its driver made no link");
	return r;
}

/* udev renames a link that is new or has come home by itself, and adds altnames to it. */
static int locate_settled(struct transfer *transfer, struct error *error)
{
	int r = locate_on_host(transfer, error);

	if (r < 0 || !transfer->lease->hardware.pci[0])
		return r;
	/* udev may have finished since the link was read. */
	if (survey_is_settled(&transfer->facts))
		return locate_refresh(transfer, error);
	r = locate_wait_for_link(transfer->lease->hardware.id, &transfer->facts, error);
	return r < 0 ? r : locate_on_host(transfer, error);
}

int locate_after_rebind(struct transfer *transfer, struct error *error)
{
	const struct hardware *hardware = &transfer->lease->hardware;
	int r;

	transfer->at = NULL;
	transfer->rebound = true;
	r = pci_rebind(hardware->pci, hardware->driver, error);
	if (r == 0)
		r = locate_wait_for_link(hardware->id, &transfer->facts, error);
	return r < 0 ? error_prefix(error, r, "rebinding failed") : locate_on_host(transfer, error);
}

static int search_namespace(int netns_fd, void *userdata)
{
	struct transfer *transfer = userdata;

	netlink_free(&transfer->elsewhere);
	fd_close(&transfer->elsewhere_fd);
	transfer->elsewhere_fd = fcntl(netns_fd, F_DUPFD_CLOEXEC, 3);
	if (transfer->elsewhere_fd < 0)
		return -errno;
	return netlink_open(transfer->elsewhere_fd, NETLINK_ROUTE, &transfer->elsewhere) == 0 &&
	       search(transfer, transfer->elsewhere, NULL) == 0;
}

static int locate_elsewhere(struct transfer *transfer, struct error *error)
{
	const int r = netns_each_visible(search_namespace, transfer);

	if (r > 0 && transfer->lease->kind == LEASE_MACVLAN)
		return 0;
	if (r > 0) {
		/* The host is among the visible ones, and the link may have just got there. */
		struct netlink *found = transfer->at;

		if (locate_settled(transfer, NULL) < 0)
			transfer->at = found;
		return 0;
	}
	netlink_free(&transfer->elsewhere);
	fd_close(&transfer->elsewhere_fd);
	return r < 0 ? error_errno(error, r, "cannot look through the namespaces") : -ENODEV;
}

static int wait_for_homecoming(struct transfer *transfer, struct error *error)
{
	const uint64_t deadline_usec = clock_now_usec() + HOMECOMING_USEC;
	int r;

	do
		r = locate_settled(transfer, error);
	while (r == -ENODEV && clock_pause_before(deadline_usec));
	return r;
}

static bool is_unplugged(const struct lease *lease)
{
	return lease->hardware.pci[0] && !pci_exists(lease->hardware.pci);
}

static int locate_link(struct transfer *transfer, struct error *error)
{
	const struct lease *lease = transfer->lease;
	int r = locate_in_pod(transfer, error);

	if (r == -ENODEV)
		r = locate_settled(transfer, error);
	if (r == -ENODEV && !is_unplugged(lease))
		r = locate_elsewhere(transfer, error);
	if (r == -ENODEV && !is_unplugged(lease) && lease->baseline->parent[0])
		r = wait_for_homecoming(transfer, error);
	if (r != -ENODEV)
		return r;

	/* A virtual link dies with its namespace. */
	transfer->gone = !lease->hardware.pci[0] || is_unplugged(lease);
	if (transfer->gone)
		return 0;
	if (!transfer->may_rebind || transfer->rebound)
		return error_set(error, -ENOLINK, "its link is in no visible namespace");
	log_about(LOG_WARNING, owner_title(&lease->owner).text, lease->hardware.id,
		  "its link is in no visible namespace; rebinding the driver");
	return locate_after_rebind(transfer, error);
}

static int locate_macvlan(struct transfer *transfer, struct error *error)
{
	int r = locate_in_pod(transfer, error);

	if (r == -ENODEV && transfer->lease->delivered)
		r = locate_elsewhere(transfer, error);
	return r == -ENODEV ? 0 : r;
}

static int locate_function(struct transfer *transfer, struct error *error)
{
	const int r = survey_one(transfer->lease->hardware.id, &transfer->facts, error);

	transfer->at = r == 0 ? transfer->host : NULL;
	transfer->gone = r == -ENODEV;
	return transfer->gone ? 0 : r;
}

int locate_anywhere(struct transfer *transfer, struct error *error)
{
	if (transfer->lease->kind == LEASE_LINK)
		return locate_link(transfer, error);
	if (transfer->lease->kind == LEASE_VFIO)
		return locate_function(transfer, error);
	return transfer->lease->kind == LEASE_MACVLAN ? locate_macvlan(transfer, error) : 0;
}
