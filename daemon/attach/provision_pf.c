/* SPDX-License-Identifier: Apache-2.0 */
#include <linux/netlink.h>

#include "attach/provision.h"
#include "attach/steps.h"
#include "base/error.h"
#include "base/text.h"
#include "kernel/netlink/netlink.h"
#include "kernel/pci/pci.h"
#include "kernel/pci/pci_function.h"
#include "kernel/pci/switchdev.h"
#include "kernel/scan/card.h"
#include "store/mtu_change.h"

#define CARRIER_USEC (10 * USEC_PER_SEC)

static int check_pf(const struct device_info *pf, uint32_t num_vfs, struct error *error)
{
	const char *address = pf->hardware.id;
	bool switchdev = pf->switchdev;
	int r;

	if (pf->total_vfs == 0)
		return error_set(error, -EOPNOTSUPP, "%s cannot have VFs", address);
	if (num_vfs > pf->total_vfs)
		return error_set(error, -ERANGE, "%s can have at most %u VFs, not %u", address,
				 pf->total_vfs, num_vfs);
	if (pf->ifindex == 0)
		return error_set(error, -ENOLINK, "%s has no link on the host", address);
	/* A scan asks only about PFs that have VFs. */
	if (!switchdev && (r = switchdev_read(address, &switchdev, error)) < 0)
		return r;
	if (switchdev)
		return error_set(error, -EOPNOTSUPP, "%s is in switchdev mode", address);
	return 0;
}

static int bring_up(const struct device_info *pf, struct error *error)
{
	CLEANUP(netlink_free) struct netlink *netlink = NULL;
	int r = netlink_open(-1, NETLINK_ROUTE, &netlink);

	if (r < 0)
		return error_errno(error, r, "cannot open rtnetlink");
	r = link_set_up(netlink, pf->ifindex, true, error);
	return r < 0 ? error_prefix(error, r, "PF %s", pf->hardware.name) : 0;
}

static int refuse_used_vf(const struct device_info *vf, struct error *error)
{
	const struct hardware *hardware = &vf->hardware;

	if (vf->ifindex == 0)
		return error_set(error, -EBUSY,
				 "VF %s is in use: it is bound to %s and has no link on the host",
				 hardware->id, hardware->driver);
	return error_set(error, -EBUSY, "VF %s (%s) is in use: %s", hardware->id, hardware->name,
			 vf->host_use[0] ? vf->host_use : "it has an address");
}

static int check_vfs_unused(const char *pf_address, struct error *error)
{
	CLEANUP(scan_clear) struct scan scan = { 0 };
	const int r = scan_take(&scan, error);

	for (size_t i = 0; i < scan.count; i++)
		if (scan.items[i].in_use && text_equal(scan.items[i].hardware.pf_pci, pf_address))
			return refuse_used_vf(&scan.items[i], error);
	return r;
}

static int check_bond(const struct device_info *pf, struct error *error)
{
	CLEANUP(scan_clear) struct scan scan = { 0 };
	const char *name;
	int r = scan_look(&scan, error);

	if (r == 0)
		r = scan_add_rdma(scan.items, scan.count, error);
	name = r == 0 ? card_rdma_bond(&scan, pf) : NULL;
	if (name)
		return error_set(error, -EBUSY,
				 "making VFs would destroy %s, the RDMA device of its bond", name);
	return r;
}

/* A driver that lacks the resources may say so only in the kernel's log. */
static int make_vfs(const struct hardware *pf, uint32_t num_vfs, struct error *error)
{
	struct pci_function function;
	const int r = pci_write_num_vfs(pf, num_vfs, error);

	if (r == 0 && pci_function_read(PCI_SYSFS, pf->pci, &function) == 0 &&
	    function.num_vfs == 0)
		return error_set(error, -EIO,
				 "driver %s accepted the number but made none; see dmesg",
				 pf->driver);
	return r;
}

int provision_num_vfs(const char *pf_address, uint32_t num_vfs, struct error *error)
{
	struct device_info pf;
	int r = scan_one(pf_address, &pf, error);

	if (r < 0)
		return r;
	r = check_pf(&pf, num_vfs, error);
	if (r == 0 && pf.enslaved && pf.num_vfs == 0 && num_vfs > 0)
		r = check_bond(&pf, error);
	if (r < 0)
		return r;
	r = bring_up(&pf, error);
	if (r < 0 || pf.num_vfs == num_vfs)
		return r;

	if (pf.num_vfs > 0) {
		r = check_vfs_unused(pf_address, error);
		if (r < 0)
			return r;
		r = pci_write_num_vfs(&pf.hardware, 0, error);
		if (r < 0)
			return r;
	}
	return num_vfs > 0 ? make_vfs(&pf.hardware, num_vfs, error) : 0;
}

/* Some drivers reset the card for it. Its VFs would be refused to pods until carrier is back. */
static int write_mtu(const struct device_info *pf, uint32_t mtu, struct error *error)
{
	const uint64_t deadline_usec = clock_now_usec() + CARRIER_USEC;
	const bool had_carrier = pf->up && !pf->no_carrier;
	CLEANUP(netlink_free) struct netlink *netlink = NULL;
	CLEANUP(link_clear) struct link link = { 0 };
	int r = netlink_open(-1, NETLINK_ROUTE, &netlink);

	if (r < 0)
		return error_errno(error, r, "cannot open rtnetlink");
	r = link_set_mtu(netlink, pf->ifindex, mtu, error);
	if (r < 0)
		return r;
	do {
		link_clear(&link);
		r = link_get(netlink, pf->ifindex, &link, error);
	} while (r == 0 && had_carrier && !link.carrier && clock_pause_before(deadline_usec));
	if (r == 0 && link.mtu != mtu)
		return error_set(error, -ERANGE, "driver %s made it %u", pf->hardware.driver,
				 link.mtu);
	return r;
}

int provision_mtu(const struct paths *paths, const char *pf_address,
		  const struct mtu_change *change, struct mtu_change *stored, struct error *error)
{
	CLEANUP(fd_close) int lock = pf_lock(paths, pf_address, error);
	const bool is_last = change->to == change->original;
	struct device_info pf;
	int r = lock < 0 ? lock : scan_one(pf_address, &pf, error);

	if (r < 0)
		return r;
	if (pf.mtu != change->from)
		return error_set(error, -EAGAIN, "someone else has just changed it");
	if (pf.max_mtu && change->to > pf.max_mtu)
		return error_set(error, -ERANGE, "driver %s takes at most %u", pf.hardware.driver,
				 pf.max_mtu);
	/* The way back needs no room on the disk: the file that is there covers it. */
	if (!is_last) {
		r = mtu_change_save(paths->runtime_dir, pf_address, change, error);
		if (r < 0)
			return r;
		*stored = *change;
	}
	r = change->to == change->from ? 0 : write_mtu(&pf, change->to, error);
	if (r < 0 || !is_last)
		return r;
	r = mtu_change_remove(paths->runtime_dir, pf_address);
	if (r < 0)
		return error_errno(error, r, "cannot remove its record");
	*stored = (struct mtu_change){ 0 };
	return 0;
}
