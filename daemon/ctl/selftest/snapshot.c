/* SPDX-License-Identifier: Apache-2.0 */
#include "ctl/selftest/snapshot.h"

#include <net/if.h>
#include <net/if_arp.h>

#include "base/clock.h"
#include "base/text.h"
#include "kernel/ip/host_addressing.h"
#include "kernel/ip/host_sysctls.h"
#include "kernel/link/attributes.h"
#include "kernel/pci/vf.h"
#include "kernel/scan/scan.h"

#define UDEV_USEC (10 * USEC_PER_SEC)
#define GUID_SIZE 8

static int read_pf_side(struct netlink *host, struct snapshot *snapshot, struct error *error)
{
	const struct device_info *info = &snapshot->info;
	const struct vf vf = { .host = host,
			       .pf_ifindex = info->pf_ifindex,
			       .index = info->hardware.vf_index,
			       .pf_driver = info->pf_driver };
	const int r = info->pf_ifindex ? vf_read(&vf, &snapshot->vf, error) : 0;

	return r == -EOPNOTSUPP ? 0 : r;
}

static int read_device(struct netlink *host, const char *id, struct snapshot *snapshot,
		       struct error *error)
{
	const uint64_t deadline_usec = clock_now_usec() + UDEV_USEC;
	struct device_info *info = &snapshot->info;
	int r;

	do
		r = scan_one(id, info, error);
	while (r == 0 && info->ifindex && !scan_is_settled(info) &&
	       clock_pause_before(deadline_usec));
	if (r == 0)
		r = scan_add_rdma(info, 1, error);
	if (r == 0 && info->ifindex)
		r = link_get(host, info->ifindex, &snapshot->link, error);
	return r < 0 ? r : read_pf_side(host, snapshot, error);
}

int snapshot_take(struct netlink *host, const char *id, struct snapshot *snapshot,
		  struct error *error)
{
	const struct device_id hca = hardware_hca_of(id);
	const struct link *link = &snapshot->link;
	int r = read_device(host, hca.text[0] ? hca.text : id, snapshot, error);

	if (r < 0 || !link->ifindex)
		return r;
	r = attributes_read(host, link->ifindex, &snapshot->attributes, error);
	if (r == 0)
		r = host_addressing_read(host, link->ifindex, &snapshot->addressing, error);
	return r < 0 ? r : host_sysctls_read(host, link, &snapshot->sysctls, error);
}

static int compare(const char *what, const char *is, const char *was, struct error *error)
{
	if (text_equal(is, was))
		return 0;
	return error_set(error, -EUCLEAN, "its %s is %s, not %s", what, is[0] ? is : "none",
			 was[0] ? was : "none");
}

/* An IPoIB address ends in its port's GUID. The rest can change whenever the link is made. */
static struct net_text lasting_address(const struct link *link)
{
	struct hwaddr address = link->mac;

	if (link->type == ARPHRD_INFINIBAND && address.length > GUID_SIZE) {
		memmove(address.bytes, address.bytes + address.length - GUID_SIZE, GUID_SIZE);
		address.length = GUID_SIZE;
	}
	return hwaddr_text(&address);
}

static bool admin_mac_is_same(const struct snapshot *now, const struct snapshot *before)
{
	const struct hwaddr *is = &now->vf.admin_mac, *was = &before->vf.admin_mac;
	const struct vf vf = { .pf_driver = now->info.pf_driver };

	return vf_admin_mac_is_back(&vf, is, was, &now->link.mac) ||
	       vf_admin_mac_is_back(&vf, was, is, &now->link.mac);
}

static int compare_pf_side(const struct snapshot *now, const struct snapshot *before,
			   struct error *error)
{
	const struct vf_state *is = &now->vf, *was = &before->vf;
	int r = 0;

	for (enum vf_setting i = 0; r == 0 && i < VF_SETTING_COUNT; i++)
		r = compare(vf_setting_name(i), vf_value_text(i, is->settings.value[i]).text,
			    vf_value_text(i, was->settings.value[i]).text, error);
	if (r == 0 && !admin_mac_is_same(now, before))
		r = compare("admin MAC", hwaddr_text(&is->admin_mac).text,
			    hwaddr_text(&was->admin_mac).text, error);
	/* A PF reports zero for a GUID that the firmware chose, until that is written back. */
	if (r == 0 && was->guids.node)
		r = compare("node GUID", guid_text(is->guids.node).text,
			    guid_text(was->guids.node).text, error);
	if (r == 0 && was->guids.port)
		r = compare("port GUID", guid_text(is->guids.port).text,
			    guid_text(was->guids.port).text, error);
	return r;
}

static const char *first_missing(const struct strv *names, const struct strv *from)
{
	for (size_t i = 0; i < names->count; i++)
		if (!strv_contains(from, names->items[i]))
			return names->items[i];
	return NULL;
}

static int compare_link(struct netlink *host, const struct link *is, const struct snapshot *before,
			struct error *error)
{
	const struct link *was = &before->link;
	const char *added = first_missing(&is->altnames, &was->altnames);
	const char *lost = first_missing(&was->altnames, &is->altnames);
	int r = compare("address", lasting_address(is).text, lasting_address(was).text, error);

	if (r == 0 && (added || lost))
		r = error_set(error, -EUCLEAN, "it %s the altname %s", added ? "has" : "lacks",
			      added ?: lost);
	if (r == 0 && ((is->flags ^ was->flags) & IFF_UP))
		r = error_set(error, -EUCLEAN, "it is %s", is->flags & IFF_UP ? "up" : "down");
	if (r == 0)
		r = attributes_verify(host, is->ifindex, before->attributes, error);
	if (r == 0)
		r = host_addressing_verify(host, is->ifindex, before->addressing, error);
	return r < 0 ? r : host_sysctls_verify(host, is, before->sysctls, error);
}

int snapshot_verify(struct netlink *host, const struct snapshot *snapshot, struct error *error)
{
	CLEANUP(snapshot_clear) struct snapshot now = { 0 };
	const struct device_info *is = &now.info, *was = &snapshot->info;
	int r = read_device(host, was->hardware.id, &now, error);

	if (r == 0)
		r = compare("driver", is->hardware.driver, was->hardware.driver, error);
	if (r == 0)
		r = compare("link on the host", now.link.name, snapshot->link.name, error);
	if (r == 0)
		r = compare("RDMA device", is->rdma.name, was->rdma.name, error);
	if (r == 0)
		r = compare_pf_side(&now, snapshot, error);
	return r < 0 || !now.link.ifindex ? r : compare_link(host, &now.link, snapshot, error);
}

void snapshot_clear(struct snapshot *snapshot)
{
	link_clear(&snapshot->link);
	attributes_free(&snapshot->attributes);
	host_addressing_free(&snapshot->addressing);
	host_sysctls_free(&snapshot->sysctls);
	*snapshot = (struct snapshot){ 0 };
}
