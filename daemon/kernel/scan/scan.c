/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/scan/scan.h"

#include <linux/netlink.h>
#include <net/if_arp.h>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "kernel/bpf/uppers_probe.h"
#include "kernel/link/ethtool.h"
#include "kernel/netlink/netlink.h"
#include "kernel/netlink/nsid.h"
#include "kernel/pci/switchdev.h"
#include "kernel/scan/card.h"
#include "kernel/scan/scan_join.h"
#include "kernel/scan/scan_near.h"
#include "kernel/scan/udevd.h"

static int open_host(struct netlink **ret, struct error *error)
{
	const int r = netlink_open(-1, NETLINK_ROUTE, ret);

	return r < 0 ? error_errno(error, r, "cannot open rtnetlink") : 0;
}

/* Reads `links` if that is still empty. */
static int add_rdma_of_bond(struct device_info *bond, const struct rdma_devices *ports,
			    struct links *links, struct error *error)
{
	CLEANUP(netlink_free) struct netlink *netlink = NULL;
	const struct rdma_device *port;
	struct pci_function function;
	int r = links->count ? 0 : open_host(&netlink, error);

	if (r == 0 && netlink)
		r = link_list(netlink, links, error);
	if (r < 0)
		return r;
	port = rdma_of_bond(ports, links, bond->ifindex, &bond->has_several_rdma);
	if (!port)
		return 0;
	bond->rdma = *port;
	if (pci_function_read(PCI_SYSFS, port->pci, &function) == 0)
		bond->hardware.numa_node = function.numa_node;
	return 0;
}

int scan_add_rdma(struct device_info *devices, size_t count, struct error *error)
{
	CLEANUP(rdma_devices_clear) struct rdma_devices ports = { 0 };
	CLEANUP(links_clear) struct links links = { 0 };
	int r = rdma_list(-1, &ports, error);

	for (size_t i = 0; r == 0 && i < count; i++) {
		struct device_info *device = &devices[i];
		const struct rdma_device *port =
			rdma_of_link(&ports, device->ifindex, device->hardware.pci);

		device->rdma = port ? *port : (struct rdma_device){ 0 };
		if (!port && ports.count > 0 && text_equal(device->hardware.driver, "bond"))
			r = add_rdma_of_bond(device, &ports, &links, error);
	}
	return r;
}

static int read_all_functions(struct pci_functions *ret, struct error *error)
{
	const int r = pci_functions_read(PCI_SYSFS, ret);

	return r < 0 ? error_errno(error, r, "cannot list the PCI devices") : 0;
}

/* One driver that cannot answer must not hide every device. Its representors still give a
 * switchdev PF away. */
static void read_eswitch_modes(struct pci_functions *functions)
{
	for (size_t i = 0; i < functions->count; i++) {
		struct pci_function *function = &functions->items[i];

		if (function->num_vfs > 0)
			switchdev_read(function->address, &function->switchdev, NULL);
	}
}

static void read_other_drivers(struct links *links)
{
	for (size_t i = 0; i < links->count; i++) {
		struct link *link = &links->items[i];

		if (link->parent_bus[0] && !text_equal(link->parent_bus, "pci") &&
		    !text_equal(link->parent_bus, "virtio"))
			file_link_name(link->driver, sizeof(link->driver),
				       PCI_SYSFS "/bus/%s/devices/%s/driver", link->parent_bus,
				       link->parent);
	}
}

/* A speed that a driver cannot tell stays unknown. */
static void read_speeds(struct scan *scan)
{
	for (size_t i = 0; i < scan->count; i++) {
		struct device_info *pf = &scan->items[i];

		if (pf->num_vfs == 0 || pf->ifindex == 0 ||
		    link_speed_read(pf->ifindex, &pf->speed_mbps) < 0)
			continue;
		for (size_t k = 0; k < scan->count; k++)
			if (scan->items[k].pf_ifindex == pf->ifindex)
				scan->items[k].speed_mbps = pf->speed_mbps;
	}
}

/* A VF that is going has no group, and its removal brings another scan. */
static void read_groups(struct scan *scan)
{
	for (size_t i = 0; i < scan->count; i++)
		if (scan->items[i].hardware.is_vf || vfio_is_driver(scan->items[i].hardware.driver))
			vfio_group_read(scan->items[i].hardware.pci, &scan->items[i].group);
}

static bool udev_is_done_with(const struct device_info *device)
{
	return device->ifindex <= 0 || !device->parent[0] ||
	       udevd_has_finished(device->ifindex, device->hardware.name);
}

static bool has_needed_default_route(const struct link_usage *usage, int ifindex)
{
	for (size_t i = 0; i < usage->verdict_count; i++)
		if (usage->verdicts[i].ifindex == ifindex && usage->verdicts[i].reason[0])
			return true;
	return false;
}

static bool has_near_upper(const struct uppers *uppers, int ifindex)
{
	for (size_t i = 0; i < uppers->count; i++)
		if (uppers->items[i].lower == ifindex)
			return true;
	return false;
}

/* Whether a link that nothing here ties to the host may have one above it elsewhere. */
static bool needs_far_uppers(const struct scan_input *input, const struct known_links *known)
{
	const struct link_usage *usage = &input->usage;

	for (size_t i = 0; i < input->links.count; i++) {
		const struct link *link = &input->links.items[i];

		if (!link->master && !known_links_pass_over(known, link->ifindex) &&
		    uppers_may_exist(-1, link->ifindex) &&
		    !has_near_upper(&input->uppers, link->ifindex) &&
		    !has_needed_default_route(usage, link->ifindex))
			return true;
	}
	return false;
}

static int read_far_uppers(struct netlink *netlink, struct scan_input *input,
			   const struct known_links *known, struct error *error)
{
	int r;

	if (!needs_far_uppers(input, known))
		return 0;
	r = nsids_assign_visible(netlink, error);
	return r < 0 ? r : uppers_add_peers(netlink, -1, &input->uppers, error);
}

/* Joins the input, once the functions, the links and their usage are there. Without `known`, it
 * does not look for uppers in other namespaces. */
static int conclude(struct netlink *netlink, struct scan_input *input,
		    const struct known_links *known, struct scan *ret, struct error *error)
{
	int r = uppers_add_local(&input->links, &input->uppers) < 0 ? error_no_memory(error) : 0;

	if (r == 0 && known)
		r = read_far_uppers(netlink, input, known, error);
	if (r < 0)
		return r;
	read_eswitch_modes(&input->functions);
	read_other_drivers(&input->links);
	if (scan_join(input, ret) < 0)
		return error_no_memory(error);
	ret->holds = TAKE_PTR(input->usage.holds);
	ret->hold_count = input->usage.hold_count;
	read_speeds(ret);
	read_groups(ret);
	card_refuse_unlisted(netlink, ret);
	return 0;
}

static int compare_known(const void *a, const void *b)
{
	const struct known_link *left = a, *right = b;

	return (left->ifindex > right->ifindex) - (left->ifindex < right->ifindex);
}

void known_links_sort(struct known_links *known)
{
	ARRAY_SORT(known->items, known->count, compare_known);
}

bool known_links_have(const struct known_links *known, int ifindex)
{
	const struct known_link key = { .ifindex = ifindex };

	return ARRAY_SEARCH(&key, known->items, known->count, compare_known);
}

bool known_links_pass_over(const struct known_links *known, int ifindex)
{
	const struct known_link key = { .ifindex = ifindex };
	const struct known_link *found =
		ARRAY_SEARCH(&key, known->items, known->count, compare_known);

	return found && !found->matters;
}

static bool matters(const struct link *link, const void *known)
{
	return link->type != ARPHRD_LOOPBACK && !known_links_pass_over(known, link->ifindex);
}

static int read_all_links(struct netlink *netlink, const struct known_links *known,
			  struct links *links, struct error *error)
{
	int r = link_list(netlink, links, error);

	for (size_t i = 0; r == 0 && i < known->count; i++)
		if (known->items[i].matters)
			r = links_confirm(netlink, known->items[i].ifindex, links, error);
	return r;
}

static int scan_all(const struct known_links *known, bool far_uppers, struct scan *ret,
		    struct error *error)
{
	CLEANUP(scan_input_clear) struct scan_input input = { 0 };
	CLEANUP(netlink_free) struct netlink *netlink = NULL;
	int r = open_host(&netlink, error);

	if (r < 0)
		return r;
	/* Links first: a function is there before its link, so no new link lacks its function. */
	r = read_all_links(netlink, known, &input.links, error);
	if (r < 0)
		return r;
	r = read_all_functions(&input.functions, error);
	if (r == 0)
		r = link_usage_read(netlink, &input.links, matters, known, &input.usage, error);
	if (r < 0)
		return r;
	r = conclude(netlink, &input, far_uppers ? known : NULL, ret, error);
	if (r < 0)
		return r;
	if (udevd_serves_host())
		for (size_t i = 0; i < ret->count; i++)
			ret->items[i].settled = udev_is_done_with(&ret->items[i]);
	return 0;
}

int scan_take(struct scan *ret, struct error *error)
{
	return scan_all(&(struct known_links){ 0 }, true, ret, error);
}

int scan_take_again(const struct known_links *known, struct scan *ret, struct error *error)
{
	return scan_all(known, true, ret, error);
}

int scan_look(struct scan *ret, struct error *error)
{
	return scan_all(&(struct known_links){ 0 }, false, ret, error);
}

void scan_clear(struct scan *scan)
{
	free(scan->items);
	free(scan->holds);
	*scan = (struct scan){ 0 };
}

static int no_such_device(const char *id, struct error *error)
{
	return error_set(error, -ENODEV, "there is no device %s", id);
}

/* The function and, for a VF, its PF, whose address is always the lower one. */
static int read_family(const char *address, struct pci_functions *functions)
{
	struct pci_function function, pf;
	int r = pci_function_read(PCI_SYSFS, address, &function);

	if (r < 0)
		return r;
	if (function.pf[0]) {
		r = pci_function_read(PCI_SYSFS, function.pf, &pf);
		if (r == 0)
			r = ARRAY_APPEND(functions->items, functions->count, pf);
		if (r < 0 && r != -ENODEV)
			return r;
	}
	return ARRAY_APPEND(functions->items, functions->count, function);
}

static int read_near_links(struct netlink *netlink, const char *id, struct scan_input *input,
			   struct error *error)
{
	if (scan_near_links(netlink, id, &input->functions, &input->links))
		return 0;
	return link_list(netlink, &input->links, error);
}

static int read_by_address(struct netlink *netlink, const char *address, struct scan_input *input,
			   struct error *error)
{
	const int r = read_family(address, &input->functions);

	if (r == -ENODEV)
		return no_such_device(address, error);
	if (r < 0)
		return error_errno(error, r, "cannot read the PCI device %s", address);
	return read_near_links(netlink, address, input, error);
}

static int read_by_name(struct netlink *netlink, const char *name, struct scan_input *input,
			struct error *error)
{
	CLEANUP(link_clear) struct link link = { 0 };
	int r;

	if (!name[0] || strlen(name) >= LINK_NAME_SIZE)
		return no_such_device(name, error);
	r = link_get_by_name(netlink, name, &link, error);
	if (r < 0)
		return r == -ENODEV ? no_such_device(name, error) : r;
	r = read_near_links(netlink, name, input, error);
	if (r == 0)
		r = links_confirm(netlink, link.ifindex, &input->links, error);
	/* A virtio link goes by its name only if no PCI function turns out to own it. */
	if (r == 0 && text_after(link.parent, "virtio"))
		r = read_all_functions(&input->functions, error);
	return r;
}

/* What a device's links have as their name or their parent. */
struct device_names {
	const char *id;
	const struct pci_function *function; /* or NULL */
};

static bool is_link_of(const struct link *link, const void *userdata)
{
	const struct device_names *names = userdata;

	return names->function ? text_equal(link->parent, names->function->link_parent)
			       : text_equal(link->name, names->id);
}

int scan_one(const char *id, struct device_info *ret, struct error *error)
{
	CLEANUP(scan_input_clear) struct scan_input input = { 0 };
	CLEANUP(netlink_free) struct netlink *netlink = NULL;
	CLEANUP(scan_clear) struct scan scan = { 0 };
	struct device_names names = { .id = id };
	int r = open_host(&netlink, error);

	if (r < 0)
		return r;
	r = pci_function_is_address(id) ? read_by_address(netlink, id, &input, error)
					: read_by_name(netlink, id, &input, error);
	if (r < 0)
		return r;
	names.function = pci_functions_find(&input.functions, id);
	r = link_usage_read(netlink, &input.links, is_link_of, &names, &input.usage, error);
	if (r == 0)
		r = conclude(netlink, &input, NULL, &scan, error);
	if (r < 0)
		return r;

	for (size_t i = 0; i < scan.count; i++) {
		if (!text_equal(scan.items[i].hardware.id, id))
			continue;
		*ret = scan.items[i];
		return 0;
	}
	return no_such_device(id, error);
}

bool scan_is_settled(const struct device_info *device)
{
	/* In this order, the search for udevd is spared for most calls. */
	return udev_is_done_with(device) || !udevd_serves_host();
}
