/* SPDX-License-Identifier: Apache-2.0 */
/* The move between namespaces, and the name clashes that would stop it. */
#include <net/if.h>
#include <net/if_arp.h>

#include "base/text.h"
#include "core/transfer/locate.h"
#include "core/transfer/steps.h"
#include "kernel/host_addressing.h"
#include "kernel/netlink.h"
#include "kernel/uppers.h"
#include "kernel/uppers_probe.h"

static bool name_is_taken(struct netlink *netlink, const char *name)
{
	CLEANUP(link_clear) struct link link = { 0 };

	return link_get_by_name(netlink, name, &link, NULL) == 0;
}

static int move_in(struct transfer *transfer, struct error *error)
{
	const char *name = transfer->lease->settings.name;
	const struct link *link = &transfer->link;
	int r = 0;

	if (name_is_taken(transfer->pod, name))
		return error_set(error, -EEXIST, "the workload has a link named %s already", name);
	for (size_t i = 0; r == 0 && i < link->altnames.count; i++) {
		const char *altname = link->altnames.items[i];

		if (text_equal(altname, name) || name_is_taken(transfer->pod, altname))
			r = link_remove_altname(transfer->host, link->ifindex, altname, error);
	}
	if (r == 0) {
		host_addressing_withdraw(transfer->host, link->ifindex,
					 transfer->lease->baseline->addressing);
		r = link_move(transfer->host, link->ifindex, transfer->netns_fd, name, error);
	}
	transfer->lease->pod_ifindex = 0;
	if (r == 0)
		r = locate_in_pod(transfer, error);
	if (r == 0)
		transfer->lease->pod_ifindex = (uint32_t)link->ifindex;
	return r;
}

/* No name of the tenant's choosing may reach the host. */
static int strip_altnames(const struct transfer *transfer, struct error *error)
{
	const struct marker marker = marker_of(transfer->lease);
	const struct link *link = &transfer->link;
	int r = 0;

	if (marker.text[0] && !strv_contains(&link->altnames, marker.text))
		r = link_add_altname(transfer->at, link->ifindex, marker.text, error);
	for (size_t i = 0; r == 0 && i < link->altnames.count; i++) {
		const char *altname = link->altnames.items[i];

		if (text_equal(altname, marker.text))
			continue;
		if (!strv_contains(&transfer->lease->baseline->altnames, altname) ||
		    name_is_taken(transfer->host, altname))
			r = link_remove_altname(transfer->at, link->ifindex, altname, error);
	}
	return r;
}

static int remove_uppers(const struct transfer *transfer, struct error *error)
{
	const int netns_fd = netlink_netns_fd(transfer->at);
	const struct link *link = &transfer->link;
	int r;

	if (link->type != ARPHRD_INFINIBAND && !uppers_may_exist(netns_fd, link->ifindex))
		return 0;
	r = uppers_remove_from_afar(transfer->host, netns_fd, link->ifindex, error);
	return r < 0 ? r
		     : uppers_remove(transfer->at, transfer->host_netns_fd, link->ifindex, error);
}

static int move_out(struct transfer *transfer, struct error *error)
{
	const struct link *link = &transfer->link;
	char name[LINK_NAME_SIZE];
	int r = remove_uppers(transfer, error);

	if (r == 0 && (link->flags & IFF_UP))
		r = link_set_up(transfer->at, link->ifindex, false, error);
	if (r == 0)
		r = strip_altnames(transfer, error);
	if (r < 0)
		return r;

	TEXT_COPY(name, transfer->lease->baseline->name);
	if (name_is_taken(transfer->host, name))
		TEXT_FORMAT(name, TRANSFER_STRAY_PREFIX "%.*s", TRANSFER_STRAY_DIGITS,
			    transfer->lease->token);
	/* The kernel renames after it moves, and udev would see the tenant's name in between. Where
	 * the tenant has taken the name, the move's own rename has to do. */
	link_rename(transfer->at, link->ifindex, name, NULL);
	r = link_move(transfer->at, link->ifindex, transfer->host_netns_fd, name, error);
	return r < 0 ? r : locate_on_host(transfer, error);
}

const struct step step_move = { "move", move_in, move_out, UNDO_AWAY };
