/* SPDX-License-Identifier: Apache-2.0 */
/* The move between namespaces, and the name clashes that would stop it. */
#include <net/if.h>
#include <net/if_arp.h>

#include "attach/locate.h"
#include "attach/paired_vf.h"
#include "attach/steps.h"
#include "base/text.h"
#include "kernel/bpf/uppers_probe.h"
#include "kernel/ip/host_addressing.h"
#include "kernel/link/uppers.h"
#include "kernel/netlink/netlink.h"

static bool name_is_taken(struct netlink *netlink, const char *name)
{
	CLEANUP(link_clear) struct link link = { 0 };

	return link_get_by_name(netlink, name, &link, NULL) == 0;
}

/* The better default route may have gone while the lease was being stored. */
static int refuse_if_needed_now(struct lease_op *op, struct error *error)
{
	struct device_info info;
	const int r = scan_one(op->lease->hardware.id, &info, error);

	if (r < 0 || !host_use_of(&info, true))
		return r;
	op->try_another = true;
	return error_set(error, -EBUSY, "%s", info.host_use);
}

static int move_in(struct lease_op *op, struct error *error)
{
	const char *name = op->lease->settings.name;
	const struct link *link = &op->link;
	int r = 0;

	if (name_is_taken(op->pod, name))
		return error_set(error, -EEXIST, "the workload has a link named %s already", name);
	for (size_t i = 0; r == 0 && i < link->altnames.count; i++) {
		const char *altname = link->altnames.items[i];

		if (text_equal(altname, name) || name_is_taken(op->pod, altname))
			r = link_remove_altname(op->host, link->ifindex, altname, error);
	}
	if (r == 0 && op->lease->allow_default_route)
		r = refuse_if_needed_now(op, error);
	if (r == 0) {
		host_addressing_withdraw(op->host, link->ifindex, op->lease->baseline->addressing);
		r = link_move(op->host, link->ifindex, op->netns_fd, name, error);
	}
	op->lease->pod_ifindex = 0;
	if (r == 0)
		r = locate_in_pod(op, error);
	if (r < 0)
		return r;
	op->lease->pod_ifindex = (uint32_t)link->ifindex;
	return paired_vf_follow(op, error);
}

/* No name of the workload's choosing may reach the host. */
static int strip_altnames(struct lease_op *op, struct error *error)
{
	const struct marker marker = marker_of(op->lease);
	const struct link *link = &op->link;
	int r = step_mark.apply(op, error);

	for (size_t i = 0; r == 0 && i < link->altnames.count; i++) {
		const char *altname = link->altnames.items[i];

		if (text_equal(altname, marker.text))
			continue;
		if (!strv_contains(&op->lease->baseline->altnames, altname) ||
		    name_is_taken(op->host, altname))
			r = link_remove_altname(op->at, link->ifindex, altname, error);
	}
	return r;
}

static int remove_uppers(const struct lease_op *op, struct error *error)
{
	const int netns_fd = netlink_netns_fd(op->at);
	const struct link *link = &op->link;
	int r;

	if (link->type != ARPHRD_INFINIBAND && !uppers_may_exist(netns_fd, link->ifindex))
		return 0;
	r = uppers_remove_from_afar(op->host, netns_fd, link->ifindex, error);
	return r < 0 ? r : uppers_remove(op->at, op->host_netns_fd, link->ifindex, error);
}

static int move_out(struct lease_op *op, struct error *error)
{
	const struct link *link = &op->link;
	char name[LINK_NAME_SIZE];
	int r = remove_uppers(op, error);

	if (r == 0 && (link->flags & IFF_UP))
		r = link_set_up(op->at, link->ifindex, false, error);
	if (r == 0)
		r = strip_altnames(op, error);
	if (r == 0)
		r = paired_vf_strip(op, error);
	if (r < 0)
		return r;

	TEXT_COPY(name, op->lease->baseline->name);
	if (name_is_taken(op->host, name))
		TEXT_FORMAT(name, STRAY_NAME_PREFIX "%.*s", STRAY_NAME_DIGITS, op->lease->token);
	/* The kernel renames after it moves, and udev would see the workload's name in between.
	 * Where the workload has taken the name, the move's own rename has to do. */
	link_rename(op->at, link->ifindex, name, NULL);
	r = link_move(op->at, link->ifindex, op->host_netns_fd, name, error);
	return r < 0 ? r : locate_on_host(op, error);
}

/* The steps that are verified after this one read the link that it finds. */
static int verify_on_host(struct lease_op *op, struct error *error)
{
	const struct hardware *was = &op->lease->hardware, *is = &op->info.hardware;
	const int r = locate_on_host(op, error);

	if (r == 0 && was->pci[0] && !text_equal(is->driver, was->driver))
		return error_set(error, -EUCLEAN, "its driver is %s, not %s", is->driver,
				 was->driver);
	return r;
}

const struct step step_move = {
	.name = "move",
	.save = paired_vf_save,
	.apply = move_in,
	.undo = move_out,
	.verify = verify_on_host,
	.undo_place = UNDO_AWAY,
};
