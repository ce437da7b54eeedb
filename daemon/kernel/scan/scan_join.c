/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/scan/scan_join.h"

#include <net/if.h>
#include <net/if_arp.h>

#include "base/text.h"
#include "kernel/scan/device_info.h"
#include "model/driver.h"

/* A link of the host, with all that ties it to the host. The pointers are borrowed. */
struct tied_link {
	const struct link *link;
	const struct link *master; /* NULL also if the master vanished */
	const struct link *port; /* one of those enslaved to it */
	const struct upper *upper; /* one of those above it */
	const struct link *sibling; /* another link of the same PCI function */
	const struct link *vxlan; /* one of those bound to it */
	const char *hold; /* what a move would do to the host's routes, or NULL */
	const char *verdict; /* on its default route, as in struct link_usage, or NULL */
	bool default_route;
	bool addressed;
};

/* Evaluates to true. */
#define REFUSE(device, ...) (TEXT_FORMAT((device)->host_use, __VA_ARGS__), true)

/* For kernels that do not say. */
static bool is_immovable_kind(const char *kind)
{
	return text_equal(kind, "bridge") || text_equal(kind, "bond") || text_equal(kind, "team") ||
	       text_equal(kind, "vrf");
}

/* Such a VF is a part of its master, and no device by itself. */
static bool is_paired_vf(const struct tied_link *tied)
{
	return tied->master && pci_function_is_address(tied->link->parent) &&
	       driver_traits(tied->master->driver, tied->master->type)->has_paired_vf;
}

static bool refuse_for_ties(struct device_info *device, const struct tied_link *tied)
{
	if (tied->default_route && (!tied->verdict || tied->verdict[0]))
		return REFUSE(device, "%s", tied->verdict ?: "it carries a default route");
	if (is_paired_vf(tied))
		return REFUSE(device, "it is the VF of %s, and goes with that link",
			      tied->master->name);
	if (tied->link->master)
		return REFUSE(device, "it is enslaved to %s",
			      tied->master ? tied->master->name : "another link");
	if (tied->upper)
		return REFUSE(device, "it has the %s %s above it%s", tied->upper->kind,
			      tied->upper->name,
			      tied->upper->nsid >= 0 ? ", in another namespace" : "");
	if (tied->port)
		return REFUSE(device, "it is the master of %s", tied->port->name);
	/* The kernel would delete it, and its routes with it. */
	if (tied->vxlan)
		return REFUSE(device, "it has the vxlan %s above it", tied->vxlan->name);
	if (tied->hold)
		return REFUSE(device, "%s", tied->hold);
	return false;
}

static bool refuse_for_sriov(struct device_info *device)
{
	const struct hardware *hardware = &device->hardware;

	if (device->switchdev && hardware->is_vf)
		return REFUSE(device, "its PF %s is in switchdev mode",
			      hardware->pf_name[0] ? hardware->pf_name : hardware->pf_pci);
	if (device->switchdev)
		return REFUSE(device, "it is in switchdev mode");
	if (device->num_vfs > 0)
		return REFUSE(device, "it is a PF with %u VF%s", device->num_vfs,
			      device->num_vfs == 1 ? "" : "s");
	if (hardware->is_vf && device->pf_ifindex == 0)
		return REFUSE(device, "its PF %s has no link on the host", hardware->pf_pci);
	return false;
}

static bool refuse_for_nature(struct device_info *device, const struct tied_link *tied)
{
	if (tied->sibling)
		return REFUSE(device, "it has several links, such as %s and %s", tied->link->name,
			      tied->sibling->name);
	if (tied->link->immovable || is_immovable_kind(tied->link->kind))
		return REFUSE(device, "it cannot move to another namespace");
	return false;
}

/* Whether the host does anything with the link. */
static bool tied_link_in_use(const struct tied_link *tied)
{
	return tied->default_route || tied->addressed || tied->link->master || tied->port ||
	       tied->upper || tied->vxlan || tied->hold;
}

/* Sets `host_use` and `in_use`, from the rest of the device and from its link, which may be NULL.
 */
static void host_use_decide(struct device_info *device, const struct tied_link *tied)
{
	device->host_use[0] = '\0';
	if (!tied) {
		device->in_use = device->hardware.driver[0] != '\0';
		refuse_for_sriov(device);
		return;
	}
	device->in_use = tied_link_in_use(tied);
	device->has_far_upper = tied->upper && tied->upper->nsid >= 0;
	device->addressed = tied->addressed;
	if (!refuse_for_ties(device, tied) && !refuse_for_sriov(device) &&
	    !refuse_for_nature(device, tied) && tied->default_route)
		TEXT_COPY(device->host_use, HOST_USE_SPARE_DEFAULT_ROUTE);
}

struct host_link {
	int ifindex;
	struct tied_link tied;
};

/* A function, and what it has on the host. */
struct function_links {
	const struct pci_function *function;
	struct host_link *main;
	bool has_representor;
	bool in_use;
};

/* Sorted, so that each look-up is a binary search. */
struct join {
	const struct scan_input *input;
	struct host_link *links; /* by ifindex */
	struct function_links *functions; /* in the order of the input */
	struct function_links **by_parent;
	struct scan scan;
};

static void join_clear(struct join *join)
{
	free(join->links);
	free(join->functions);
	free(join->by_parent);
	free(join->scan.items);
}

static int compare_ifindexes(const void *a, const void *b)
{
	const struct host_link *left = a, *right = b;

	return (left->ifindex > right->ifindex) - (left->ifindex < right->ifindex);
}

static int compare_to_parent(const void *parent, const void *entry)
{
	return strcmp(parent, (*(struct function_links *const *)entry)->function->link_parent);
}

static int compare_parents(const void *a, const void *b)
{
	return compare_to_parent((*(struct function_links *const *)a)->function->link_parent, b);
}

static int compare_ids(const void *a, const void *b)
{
	const struct device_info *left = a, *right = b;

	return strcmp(left->hardware.id, right->hardware.id);
}

static struct host_link *find_link(const struct join *join, int ifindex)
{
	const struct host_link key = { .ifindex = ifindex };

	return bsearch(&key, join->links, join->input->links.count, sizeof(key), compare_ifindexes);
}

static struct function_links *find_owner(const struct join *join, const struct link *link)
{
	struct function_links **found =
		bsearch(link->parent, join->by_parent, join->input->functions.count,
			sizeof(*join->by_parent), compare_to_parent);

	return found ? *found : NULL;
}

static int join_index(struct join *join)
{
	const struct pci_functions *functions = &join->input->functions;
	const struct links *links = &join->input->links;

	/* One more of each, so that none is empty and NULL means failure. */
	join->links = calloc(links->count + 1, sizeof(*join->links));
	join->functions = calloc(functions->count + 1, sizeof(*join->functions));
	join->by_parent = calloc(functions->count + 1, sizeof(*join->by_parent));
	join->scan.items = calloc(links->count + functions->count + 1, sizeof(struct device_info));
	if (!join->links || !join->functions || !join->by_parent || !join->scan.items)
		return -ENOMEM;

	for (size_t i = 0; i < links->count; i++) {
		join->links[i].ifindex = links->items[i].ifindex;
		join->links[i].tied.link = &links->items[i];
	}
	for (size_t i = 0; i < functions->count; i++) {
		join->functions[i].function = &functions->items[i];
		join->by_parent[i] = &join->functions[i];
	}
	qsort(join->links, links->count, sizeof(*join->links), compare_ifindexes);
	qsort(join->by_parent, functions->count, sizeof(*join->by_parent), compare_parents);
	return 0;
}

static void tie_links(const struct join *join)
{
	const struct scan_input *input = join->input;
	struct host_link *found;

	for (size_t i = 0; i < input->usage.hold_count; i++)
		if ((found = find_link(join, input->usage.holds[i].ifindex)) && !found->tied.hold &&
		    !input->usage.holds[i].other)
			found->tied.hold = input->usage.holds[i].reason;
	for (size_t i = 0; i < input->usage.default_route_count; i++)
		if ((found = find_link(join, input->usage.default_route[i])))
			found->tied.default_route = true;
	for (size_t i = 0; i < input->usage.verdict_count; i++)
		if ((found = find_link(join, input->usage.verdicts[i].ifindex)))
			found->tied.verdict = input->usage.verdicts[i].reason;
	for (size_t i = 0; i < input->usage.addressed_count; i++)
		if ((found = find_link(join, input->usage.addressed[i])))
			found->tied.addressed = true;
	for (size_t i = 0; i < input->uppers.count; i++)
		if ((found = find_link(join, input->uppers.items[i].lower)) && !found->tied.upper)
			found->tied.upper = &input->uppers.items[i];

	for (size_t i = 0; i < input->links.count; i++) {
		struct tied_link *port = &join->links[i].tied;

		if (port->link->lower_nsid < 0 &&
		    (found = find_link(join, port->link->vxlan_lower)))
			found->tied.vxlan = port->link;
		if (!(found = find_link(join, port->link->master)))
			continue;
		port->master = found->tied.link;
		if (is_paired_vf(port) && !port->default_route && !port->upper)
			continue;
		if (!found->tied.port)
			found->tied.port = port->link;
	}
}

static bool has_lower(const struct link *link)
{
	return link->lower > 0 && link->lower != link->ifindex;
}

/* Of several links, the first that does not sit on another stands for the function. */
static void give_to_function(struct function_links *owner, struct host_link *link)
{
	struct host_link *other = owner->main;

	if (link->tied.link->representor) {
		owner->has_representor = true;
		return;
	}
	owner->in_use |= tied_link_in_use(&link->tied);
	if (!other) {
		owner->main = link;
	} else if (has_lower(other->tied.link) && !has_lower(link->tied.link)) {
		owner->main = link;
		link->tied.sibling = other->tied.link;
	} else if (!other->tied.sibling) {
		other->tied.sibling = link->tied.link;
	}
}

static struct device_info *add_device(struct join *join, const char *id,
				      const struct host_link *host)
{
	struct device_info *device = &join->scan.items[join->scan.count++];

	TEXT_COPY(device->hardware.id, id);
	device->hardware.numa_node = -1;
	device->group.number = -1;
	device->settled = true;
	if (host) {
		const struct link *link = host->tied.link;

		device->ifindex = link->ifindex;
		device->up = link->flags & IFF_UP;
		device->enslaved = link->master != 0;
		device->master = link->master;
		device->default_route = host->tied.default_route;
		device->mtu = link->mtu;
		device->max_mtu = link->max_mtu;
		device->no_carrier = device->up && !link->carrier;
		device->hardware.link_type = link->type;
		if (!is_paired_vf(&host->tied))
			device->hardware.mac = link_own_mac(link);
		TEXT_COPY(device->hardware.name, link->name);
	}
	return device;
}

static void add_plain_link(struct join *join, const struct host_link *host)
{
	const struct link *link = host->tied.link;
	struct device_info *device;

	/* A link that names a PCI function is never a device by itself: that function has vanished.
	 */
	if (link->type == ARPHRD_LOOPBACK || link->representor ||
	    pci_function_is_address(link->parent) || pci_function_is_address(link->name))
		return;
	device = add_device(join, link->name, host);
	TEXT_COPY(device->hardware.driver, link->kind[0] ? link->kind : link->driver);
	TEXT_COPY(device->parent, link->parent);
	for (size_t i = 0; i < link->altnames.count; i++)
		if (text_after(link->altnames.items[i], MARKER_PREFIX))
			TEXT_COPY(device->marker, link->altnames.items[i]);
	host_use_decide(device, &host->tied);
}

static bool is_switchdev(const struct function_links *pf)
{
	return pf->function->switchdev || pf->has_representor;
}

static void describe_vf(const struct join *join, const struct pci_function *vf,
			struct device_info *device)
{
	const struct pci_functions *functions = &join->input->functions;
	const struct pci_function *found = pci_functions_find(functions, vf->pf);
	const struct function_links *pf;
	const struct link *link;

	device->hardware.is_vf = true;
	device->hardware.vf_index = vf->vf_index;
	TEXT_COPY(device->hardware.pf_pci, vf->pf);
	device->no_carrier = false;
	if (!found)
		return;

	pf = &join->functions[found - functions->items];
	TEXT_COPY(device->pf_driver, found->driver);
	device->hardware.pf_device = found->device;
	device->autoprobe_off = found->autoprobe_off;
	device->switchdev = is_switchdev(pf);
	if (!pf->main)
		return;

	link = pf->main->tied.link;
	device->pf_ifindex = link->ifindex;
	device->no_carrier = !(link->flags & IFF_UP) || !link->carrier;
	device->hardware.link_type = link->type;
	TEXT_COPY(device->hardware.pf_name, link->name);
}

static void add_function(struct join *join, const struct function_links *owner)
{
	const struct pci_function *function = owner->function;
	struct device_info *device = add_device(join, function->address, owner->main);

	TEXT_COPY(device->hardware.pci, function->address);
	TEXT_COPY(device->hardware.driver, function->driver);
	TEXT_COPY(device->parent, function->link_parent);
	device->hardware.vendor = function->vendor;
	device->hardware.device = function->device;
	device->hardware.vf_device = function->vf_device;
	device->hardware.numa_node = function->numa_node;
	device->total_vfs = function->total_vfs;
	device->num_vfs = function->num_vfs;
	device->autoprobe_off = function->autoprobe_off;
	if (function->pf[0])
		describe_vf(join, function, device);
	else
		device->switchdev = is_switchdev(owner);
	if (!owner->main && driver_traits(function->driver, 0)->no_link)
		device->hardware.link_type = LINK_TYPE_NONE;

	host_use_decide(device, owner->main ? &owner->main->tied : NULL);
	device->in_use |= owner->in_use;
}

/* A name that passes from one link to another during a dump can show twice. Which is right is
 * unknown, and the rename brings another scan, so neither stays. */
static void sort_and_drop_duplicates(struct scan *scan)
{
	size_t kept = 0;

	qsort(scan->items, scan->count, sizeof(*scan->items), compare_ids);
	for (size_t i = 0, end; i < scan->count; i = end) {
		for (end = i + 1; end < scan->count; end++)
			if (compare_ids(&scan->items[i], &scan->items[end]) != 0)
				break;
		if (end == i + 1)
			scan->items[kept++] = scan->items[i];
	}
	scan->count = kept;
}

int scan_join(const struct scan_input *input, struct scan *ret)
{
	CLEANUP(join_clear) struct join join = { .input = input };
	const int r = join_index(&join);

	if (r < 0)
		return r;
	tie_links(&join);

	for (size_t i = 0; i < input->links.count; i++) {
		struct host_link *link = &join.links[i];
		struct function_links *owner = find_owner(&join, link->tied.link);

		if (owner)
			give_to_function(owner, link);
		else
			add_plain_link(&join, link);
	}
	for (size_t i = 0; i < input->functions.count; i++)
		add_function(&join, &join.functions[i]);

	sort_and_drop_duplicates(&join.scan);
	*ret = TAKE_STRUCT(join.scan);
	return 0;
}

void scan_input_clear(struct scan_input *input)
{
	pci_functions_clear(&input->functions);
	links_clear(&input->links);
	link_usage_clear(&input->usage);
	uppers_clear(&input->uppers);
}
