/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/survey.h"

#include <linux/netlink.h>

#include "base/array.h"
#include "base/error.h"
#include "base/text.h"
#include "kernel/ethtool.h"
#include "kernel/netlink.h"
#include "kernel/nsid.h"
#include "kernel/survey_join.h"
#include "kernel/survey_near.h"
#include "kernel/switchdev.h"
#include "kernel/udevd.h"
#include "kernel/uppers_probe.h"

static int open_host(struct netlink **ret, struct error *error)
{
	const int r = netlink_open(-1, NETLINK_ROUTE, ret);

	return r < 0 ? error_errno(error, r, "cannot open rtnetlink") : 0;
}

static int read_all_links(struct netlink *netlink, struct survey_facts *facts, struct error *error)
{
	const int r = link_list(netlink, &facts->links, error);

	return r < 0 ? r : link_traits_add_all(netlink, &facts->traits, error);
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

/* A speed that a driver cannot tell stays unknown. */
static void read_speeds(struct survey *survey)
{
	for (size_t i = 0; i < survey->count; i++) {
		struct surveyed *pf = &survey->items[i];

		if (pf->num_vfs == 0 || pf->ifindex == 0 ||
		    link_speed_read(pf->ifindex, &pf->speed_mbps) < 0)
			continue;
		for (size_t k = 0; k < survey->count; k++)
			if (survey->items[k].pf_ifindex == pf->ifindex)
				survey->items[k].speed_mbps = pf->speed_mbps;
	}
}

/* A VF that is going has no group, and its removal brings another survey. */
static void read_groups(struct survey *survey)
{
	for (size_t i = 0; i < survey->count; i++)
		if (survey->items[i].hardware.is_vf)
			vfio_group_read(survey->items[i].hardware.pci, &survey->items[i].group);
}

static bool udev_is_done_with(const struct surveyed *device)
{
	return device->ifindex <= 0 || !device->parent[0] ||
	       udevd_has_finished(device->ifindex, device->hardware.name);
}

static bool has_index(const int *ifindexes, size_t count, int ifindex)
{
	for (size_t i = 0; i < count; i++)
		if (ifindexes[i] == ifindex)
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
static bool needs_far_uppers(const struct survey_facts *facts)
{
	const struct link_usage *usage = &facts->usage;

	for (size_t i = 0; i < facts->links.count; i++) {
		const struct link *link = &facts->links.items[i];

		if (!link->master && uppers_may_exist(-1, link->ifindex) &&
		    !has_near_upper(&facts->uppers, link->ifindex) &&
		    !has_index(usage->default_route, usage->default_route_count, link->ifindex))
			return true;
	}
	return false;
}

static int read_far_uppers(struct netlink *netlink, struct survey_facts *facts, struct error *error)
{
	int r;

	if (!needs_far_uppers(facts))
		return 0;
	r = nsids_assign_visible(netlink, error);
	return r < 0 ? r : uppers_add_peers(netlink, -1, &facts->uppers, error);
}

/* Reads what is still missing once the functions and the links are there, and joins it all. */
static int conclude(struct netlink *netlink, struct survey_facts *facts, bool far_uppers,
		    struct survey *ret, struct error *error)
{
	int r = link_usage_read(netlink, &facts->usage, error);

	if (r == 0 && uppers_add_local(&facts->links, &facts->uppers) < 0)
		r = error_no_memory(error);
	if (r == 0 && far_uppers)
		r = read_far_uppers(netlink, facts, error);
	if (r < 0)
		return r;
	read_eswitch_modes(&facts->functions);
	if (survey_join(facts, ret) < 0)
		return error_no_memory(error);
	read_speeds(ret);
	read_groups(ret);
	return 0;
}

static int survey_all(bool far_uppers, struct survey *ret, struct error *error)
{
	CLEANUP(survey_facts_clear) struct survey_facts facts = { 0 };
	CLEANUP(netlink_free) struct netlink *netlink = NULL;
	int r = open_host(&netlink, error);

	if (r < 0)
		return r;
	/* Links first: a function is there before its link, so no new link lacks its function. */
	r = read_all_links(netlink, &facts, error);
	if (r < 0)
		return r;
	r = read_all_functions(&facts.functions, error);
	if (r < 0)
		return r;
	r = conclude(netlink, &facts, far_uppers, ret, error);
	if (r < 0)
		return r;
	if (udevd_serves_host())
		for (size_t i = 0; i < ret->count; i++)
			ret->items[i].settled = udev_is_done_with(&ret->items[i]);
	return 0;
}

int survey_take(struct survey *ret, struct error *error)
{
	return survey_all(true, ret, error);
}

int survey_look(struct survey *ret, struct error *error)
{
	return survey_all(false, ret, error);
}

void survey_clear(struct survey *survey)
{
	free(survey->items);
	*survey = (struct survey){ 0 };
}

static int no_such_device(const char *id, struct error *error)
{
	return error_set(error, -ENODEV, "there is no device %s", id);
}

static int add_function(struct pci_functions *functions, const struct pci_function *function)
{
	struct pci_function *added = ARRAY_ADD(functions->items, functions->count);

	if (!added)
		return -ENOMEM;
	*added = *function;
	return 0;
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
			r = add_function(functions, &pf);
		if (r < 0 && r != -ENODEV)
			return r;
	}
	return add_function(functions, &function);
}

static int read_near_links(struct netlink *netlink, const char *id, struct survey_facts *facts,
			   struct error *error)
{
	int r = 0;

	if (!survey_near_links(netlink, id, &facts->functions, &facts->links))
		return read_all_links(netlink, facts, error);
	for (size_t i = 0; r == 0 && i < facts->links.count; i++)
		r = link_traits_add(netlink, facts->links.items[i].ifindex, &facts->traits, error);
	return r;
}

static int read_by_address(struct netlink *netlink, const char *address, struct survey_facts *facts,
			   struct error *error)
{
	const int r = read_family(address, &facts->functions);

	if (r == -ENODEV)
		return no_such_device(address, error);
	if (r < 0)
		return error_errno(error, r, "cannot read the PCI device %s", address);
	return read_near_links(netlink, address, facts, error);
}

static int read_by_name(struct netlink *netlink, const char *name, struct survey_facts *facts,
			struct error *error)
{
	CLEANUP(link_clear) struct link link = { 0 };
	int r;

	if (!name[0] || strlen(name) >= LINK_NAME_SIZE)
		return no_such_device(name, error);
	r = link_get_by_name(netlink, name, &link, error);
	if (r < 0)
		return r == -ENODEV ? no_such_device(name, error) : r;
	r = read_near_links(netlink, name, facts, error);
	/* A virtio link goes by its name only if no PCI function turns out to own it. */
	if (r == 0 && text_after(link.parent, "virtio"))
		r = read_all_functions(&facts->functions, error);
	return r;
}

int survey_one(const char *id, struct surveyed *ret, struct error *error)
{
	CLEANUP(survey_facts_clear) struct survey_facts facts = { 0 };
	CLEANUP(netlink_free) struct netlink *netlink = NULL;
	CLEANUP(survey_clear) struct survey survey = { 0 };
	int r = open_host(&netlink, error);

	if (r < 0)
		return r;
	r = pci_function_is_address(id) ? read_by_address(netlink, id, &facts, error)
					: read_by_name(netlink, id, &facts, error);
	if (r < 0)
		return r;
	r = conclude(netlink, &facts, false, &survey, error);
	if (r < 0)
		return r;

	for (size_t i = 0; i < survey.count; i++) {
		if (!text_equal(survey.items[i].hardware.id, id))
			continue;
		*ret = survey.items[i];
		return 0;
	}
	return no_such_device(id, error);
}

bool survey_is_settled(const struct surveyed *device)
{
	/* In this order, the search for udevd is spared for most calls. */
	return udev_is_done_with(device) || !udevd_serves_host();
}
