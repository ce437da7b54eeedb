/* SPDX-License-Identifier: Apache-2.0 */
#include "attach/reset.h"

#include <inttypes.h>
#include <linux/netlink.h>
#include <net/if_arp.h>

#include "attach/guids.h"
#include "attach/locate.h"
#include "attach/rebind.h"
#include "attach/steps.h"
#include "base/text.h"
#include "kernel/netlink/netlink.h"
#include "kernel/ns/netns.h"
#include "kernel/pci/pci.h"

bool reset_namespace_lives(uint64_t netns_cookie)
{
	CLEANUP(netns_close) struct netns netns = NETNS_NONE;

	return netns_find(netns_cookie, &netns) != -ESRCH;
}

static int clear_vf(const struct paths *paths, struct netlink *host, const struct device_info *info,
		    struct error *error)
{
	const struct vf vf = { host, info->pf_ifindex, info->hardware.vf_index, info->pf_driver };
	CLEANUP(fd_close) int lock = pf_lock(paths, info->hardware.pf_pci, error);

	return lock < 0 ? lock : vf_clear(&vf, info->hardware.link_type, info->ifindex, error);
}

static int remove_markers(struct netlink *host, int ifindex, struct error *error)
{
	CLEANUP(link_clear) struct link link = { 0 };
	int r = link_get(host, ifindex, &link, error);

	for (size_t i = 0; r == 0 && i < link.altnames.count; i++)
		if (marker_is_one(link.altnames.items[i]))
			r = link_remove_altname(host, ifindex, link.altnames.items[i], error);
	return r;
}

/* The RDMA device's name may be the workload's choice. */
static int rebind(const struct paths *paths, const char *id, struct device_info *info,
		  struct error *error)
{
	const int r = rebind_driver(paths, &info->hardware, "", error);

	return r < 0 ? r : locate_wait_for_link(id, info, error);
}

static int clear_guids(const struct paths *paths, struct netlink *host,
		       const struct device_info *info, struct error *error)
{
	const struct vf vf = { host, info->pf_ifindex, info->hardware.vf_index, info->pf_driver };
	CLEANUP(fd_close) int lock = pf_lock(paths, info->hardware.pf_pci, error);

	return lock < 0 ? lock : guids_forget(&vf, error);
}

static int reset_vfio(const struct paths *paths, struct netlink *host,
		      const struct device_info *info, struct error *error)
{
	CLEANUP(fd_close) int group = vfio_seize(info->hardware.pci, error);
	const int r = group < 0		     ? group
		      : info->hardware.is_vf ? clear_vf(paths, host, info, error)
					     : 0;

	return r < 0 ? r : vfio_reset(info->hardware.pci, error);
}

int reset_device(const struct paths *paths, const char *id, uint64_t netns_cookie,
		 struct error *error)
{
	CLEANUP(netlink_free) struct netlink *host = NULL;
	CLEANUP(netns_close) struct netns netns = NETNS_NONE;
	struct device_info info = { 0 };
	int r = scan_one(id, &info, error);

	if (r < 0 && r != -ENODEV)
		return r;
	if ((r < 0 || !info.ifindex) && netns_find(netns_cookie, &netns) != -ESRCH)
		return error_set(
			error, -EBUSY,
			"its workload still runs, in the network namespace that lsns lists as %" PRIu64
			"; end that first",
			netns.inode);
	if (r < 0)
		return 0;
	if (info.host_use[0] && info.hardware.pci[0])
		return error_set(error, -EBUSY, "%s", info.host_use);

	/* It has nothing to clear, and an unbind would wait for whoever has it open. */
	if (info.hardware.link_type == LINK_TYPE_NONE)
		return 0;

	r = netlink_open(-1, NETLINK_ROUTE, &host);
	if (r < 0)
		return error_errno(error, r, "cannot open a netlink socket");
	if (!info.hardware.pci[0])
		return remove_markers(host, info.ifindex, error);
	if (vfio_is_driver(info.hardware.driver))
		return reset_vfio(paths, host, &info, error);
	if (info.hardware.is_vf && !info.ifindex)
		r = rebind(paths, id, &info, error);
	if (r == 0 && info.hardware.is_vf)
		r = clear_vf(paths, host, &info, error);
	if (r == 0 && info.hardware.is_vf && info.hardware.link_type == ARPHRD_INFINIBAND)
		r = clear_guids(paths, host, &info, error);
	return r < 0 ? r : rebind(paths, id, &info, error);
}
