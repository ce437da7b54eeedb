/* SPDX-License-Identifier: Apache-2.0 */
/* Newer kernels move the VF after its link, some of them a moment later, and older ones leave it
 * behind. All pair the two again where they meet, so it is moved if it has not gone yet. */
#include "attach/paired_vf.h"

#include <net/if.h>

#include "base/text.h"
#include "kernel/link/uppers.h"
#include "kernel/netlink/netlink.h"
#include "kernel/pci/pci_function.h"
#include "model/driver.h"

/* By its MAC, which outlasts its PCI address. `ret` stays zero if it is not there. */
static int find(const struct lease *lease, struct netlink *netlink, struct link *ret,
		struct error *error)
{
	const struct hardware *hardware = &lease->hardware;
	CLEANUP(links_clear) struct links links = { 0 };
	int r;

	if (!netlink || !driver_traits(hardware->driver, hardware->link_type)->has_paired_vf)
		return 0;
	r = link_list(netlink, &links, error);
	for (size_t i = 0; r == 0 && !ret->ifindex && i < links.count; i++)
		if (pci_function_is_address(links.items[i].parent) &&
		    hwaddr_equal(&links.items[i].permanent_mac, &hardware->mac))
			*ret = TAKE_STRUCT(links.items[i]);
	return r;
}

/* Another VF than the one that was lent gets its name from udev. */
static bool is_saved_one(const struct lease *lease, const struct link *vf)
{
	return vf->ifindex && text_equal(vf->parent, lease->baseline->paired_vf.parent);
}

int paired_vf_save(const struct lease_op *op, struct baseline *baseline, struct error *error)
{
	CLEANUP(link_clear) struct link vf = { 0 };
	const int r = find(op->lease, op->host, &vf, error);

	TEXT_COPY(baseline->paired_vf.parent, vf.parent);
	TEXT_COPY(baseline->paired_vf.name, vf.name);
	baseline->paired_vf.altnames = TAKE_STRUCT(vf.altnames);
	return r;
}

static int move(const struct lease_op *op, struct netlink *from, struct netlink *to, int netns_fd,
		struct error *error)
{
	CLEANUP(link_clear) struct link namesake = { 0 };
	CLEANUP(link_clear) struct link vf = { 0 };
	int r = find(op->lease, from, &vf, error);

	if (r < 0 || !vf.ifindex)
		return r;
	if (link_get_by_name(to, vf.name, &namesake, NULL) == 0)
		TEXT_FORMAT(vf.name, "vf%.*s", STRAY_NAME_DIGITS, op->lease->token);
	r = link_move(from, vf.ifindex, netns_fd, vf.name, error);
	return r < 0 && r != -ENODEV ? error_prefix(error, r, "its VF %s", vf.parent) : 0;
}

int paired_vf_follow(struct lease_op *op, struct error *error)
{
	return move(op, op->host, op->pod, op->netns_fd, error);
}

static int restore_names(const struct lease *lease, struct netlink *netlink, const struct link *vf,
			 struct error *error)
{
	const struct paired_vf *saved = &lease->baseline->paired_vf;
	const bool is_saved = is_saved_one(lease, vf);
	int r = 0;

	for (size_t i = 0; r == 0 && i < vf->altnames.count; i++)
		if (!is_saved || !strv_contains(&saved->altnames, vf->altnames.items[i]))
			r = link_remove_altname(netlink, vf->ifindex, vf->altnames.items[i], error);
	if (r < 0 || !is_saved || text_equal(vf->name, saved->name))
		return r;
	/* It comes up again with its link. */
	if (vf->flags & IFF_UP)
		r = link_set_up(netlink, vf->ifindex, false, error);
	return r < 0 ? r : link_rename(netlink, vf->ifindex, saved->name, error);
}

int paired_vf_strip(struct lease_op *op, struct error *error)
{
	CLEANUP(link_clear) struct link vf = { 0 };
	int r = find(op->lease, op->at, &vf, error);

	if (r < 0 || !vf.ifindex)
		return r;
	/* The workload may have taken the name, which the host then has to do. */
	restore_names(op->lease, op->at, &vf, NULL);
	r = uppers_remove_from_afar(op->host, netlink_netns_fd(op->at), vf.ifindex, error);
	return r < 0 ? r : uppers_remove(op->at, op->host_netns_fd, vf.ifindex, error);
}

int paired_vf_return(struct lease_op *op, struct error *error)
{
	CLEANUP(link_clear) struct link vf = { 0 };
	int r = move(op, op->pod, op->host, op->host_netns_fd, error);

	if (r == 0)
		r = move(op, op->elsewhere, op->host, op->host_netns_fd, error);
	if (r == 0)
		r = find(op->lease, op->host, &vf, error);
	return r == 0 && is_saved_one(op->lease, &vf)
		       ? restore_names(op->lease, op->host, &vf, error)
		       : r;
}

int paired_vf_verify(struct lease_op *op, struct error *error)
{
	const char *name = op->lease->baseline->paired_vf.name;
	CLEANUP(link_clear) struct link vf = { 0 };
	int r = find(op->lease, op->pod, &vf, error);

	if (vf.ifindex)
		return error_set(error, -EUCLEAN, "its VF %s is still in the workload", vf.parent);
	if (r == 0)
		r = find(op->lease, op->host, &vf, error);
	if (is_saved_one(op->lease, &vf) && !text_equal(vf.name, name))
		return error_set(error, -EUCLEAN, "its VF's name is %s, not %s", vf.name, name);
	return r;
}
