/* SPDX-License-Identifier: Apache-2.0 */
#include "ctl/import/bind.h"

#include "base/array.h"
#include "base/text.h"
#include "config/node.h"
#include "ctl/import/import.h"
#include "ctl/import/network.h"
#include "ctl/import/nodes.h"

/* What is left of a resource's 53 characters with a number after it. */
#define STEM_MAX 46

static const char *free_name(struct import *import, const char *wish)
{
	const char *name = wish;

	for (size_t i = import->pool_count;
	     strlen(name) > STEM_MAX + 6 || import_find_pool(import, name);)
		name = reader_format(&import->reader, "%.*s-%zu", STEM_MAX, wish, ++i);
	return name;
}

static void use_pool(struct import *import, struct import_network *network, const char *name)
{
	const struct import_pool *pool = import_find_pool(import, name);

	network->pool = name;
	if (pool && pool->left_out)
		network->problem = "so is its pool";
	for (size_t i = 0; i < import->pool_count; i++)
		import->pools[i].has_policy |= text_equal(import->pools[i].name, name);
}

static void bind_resource(struct import *import, struct import_network *network)
{
	const struct import_pool *pool = import_find_pool(import, network->resource);
	struct reader *reader = &import->reader;

	network->pool = network->resource ?: "POOL";
	if (!network->resource)
		network->problem = "without the annotation " RESOURCE_ANNOTATION ", it has no pool";
	else if (!pool || pool->mode == MODE_SHARED || pool->tool == TOOL_NONE)
		network->problem = reader_format(reader, "no file defines the SR-IOV resource %s",
						 QUOTED(network->resource));
	else if (network->prefix && !text_equal(network->prefix, pool->prefix))
		network->problem = reader_format(
			reader, "its resource has the prefix %s, but that pool's is %s",
			QUOTED(network->prefix), QUOTED(pool->prefix));
	else
		use_pool(import, network, pool->name);
}

/* As udev names a VF: its PF's name, a 'v' and its number. */
static bool looks_like_a_vf(const char *link)
{
	const char *mark = strrchr(link, 'v');

	return mark && mark > link && strchr("0123456789", mark[-1]) && mark[1] &&
	       !mark[1 + strspn(mark + 1, "0123456789")];
}

const char *import_bind_device(struct import *import, const struct source_value *device,
			       enum selector selector, const char *name)
{
	const char *text = source_text(device) ?: "";
	struct import_pool *pool;

	/* A link is in one pool only, so one that lists it already has it. */
	for (size_t i = 0; i < import->pool_count; i++) {
		pool = &import->pools[i];
		if (!pool->merged && pool->mode != MODE_SHARED &&
		    pool->selectors[selector].count == 1 &&
		    strv_contains(&pool->selectors[selector], text)) {
			if (pool->tool != TOOL_NONE)
				source_note(
					device,
					"this is in the pool %s, so pods must request that resource",
					QUOTED(pool->name));
			return pool->name;
		}
	}
	name = free_name(import, name);
	pool = import_pool_add(import, device->origin, name, NULL);
	if (!pool)
		return name;
	pool->tool = TOOL_NONE;
	pool->has_policy = true;
	pool->mode = selector == SELECT_IF_NAMES && looks_like_a_vf(text) ? MODE_VFS : MODE_WHOLE;
	import_pool_select(import, pool, selector, device);
	source_note(
		device,
		"the pool %s takes this as %s, on every node and unless an earlier pool selects it; %s",
		QUOTED(name), pool->mode == MODE_VFS ? "a VF" : "a whole NIC",
		pool->mode == MODE_VFS
			? "in a VM, add mode: hostDevice"
			: "for a VF whose PF the node sees, remove mode, and for DPDK add deviceType: vfio-pci");
	return name;
}

static void bind_host_device(struct import *import, struct import_network *network)
{
	/* In the order in which the plugin looks at them. Multus passes a resource as the last. */
	static const struct {
		const char *key;
		enum selector selector;
	} keys[] = { { "device", SELECT_IF_NAMES },
		     { "hwaddr", SELECT_MAC_ADDRESSES },
		     { "kernelpath", SELECT_COUNT },
		     { "pciBusID", SELECT_PCI_ADDRESSES } };

	for (size_t i = 0; network->is_cni && i < ARRAY_SIZE(keys); i++) {
		const struct source_value device = source_take(&network->settings, keys[i].key);

		if (!source_is_set(&device))
			continue;
		if (network->pool ||
		    (network->resource && keys[i].selector == SELECT_PCI_ADDRESSES)) {
			source_drop(&device,
				    "the plugin went by another field, or by the resource");
		} else if (keys[i].selector == SELECT_COUNT) {
			network->pool = "POOL";
			network->problem =
				"a pool cannot select by a path in sysfs; make one with pciAddresses";
			source_ignore(&device);
		} else {
			use_pool(import, network,
				 import_bind_device(import, &device, keys[i].selector,
						    network->name));
		}
	}
	if (network->pool)
		return;
	bind_resource(import, network);
	if (!network->resource)
		network->problem = "it names neither a resource nor a device, hwaddr or pciBusID";
}

enum claim {
	CLAIM_NONE,
	CLAIM_POSSIBLE,
	CLAIM_BY_RESOURCE,
	CLAIM_LISTED,
	CLAIM_EXACT
};

static enum claim claim_of(const struct import_pool *pool, const struct import_network *network,
			   const char *master)
{
	const struct strv *links = &pool->selectors[SELECT_IF_NAMES];
	const struct strv *former = pool->narrowed ? &pool->former_links : links;

	if (pool->merged || pool->mode != MODE_SHARED)
		return CLAIM_NONE;
	if (links->count == 1 && strv_contains(links, master))
		return CLAIM_EXACT;
	if (pool->tool == TOOL_NONE)
		return CLAIM_NONE;
	if (former->count)
		return strv_contains(former, master) ? CLAIM_LISTED : CLAIM_NONE;
	/* A VLAN's link has no RDMA device of its own. */
	if (strchr(master, '.'))
		return CLAIM_NONE;
	if (network->resource)
		return text_equal(network->resource, pool->name) ? CLAIM_BY_RESOURCE : CLAIM_NONE;
	return CLAIM_POSSIBLE;
}

static void keep_only(struct import *import, struct import_pool *pool, const char *link)
{
	pool->narrowed = true;
	pool->former_links = pool->selectors[SELECT_IF_NAMES];
	pool->selectors[SELECT_IF_NAMES] = (struct strv){ 0 };
	import_pool_select_text(import, pool, SELECT_IF_NAMES, link);
}

/* A pool for one link of a shared resource, whose shares need no request. It comes right after
 * the resource, so that no later one takes the link. NULL after a failure. */
static struct import_pool *split_off(struct import *import, size_t index,
				     struct source_place origin, const char *link)
{
	const char *name =
		free_name(import, reader_format(&import->reader, "%s-%zu",
						import->pools[index].name, import->pool_count + 1));
	struct import_pool *added = import_pool_add(import, origin, name, NULL), *pool, part;

	if (!added)
		return NULL;
	pool = &import->pools[index];
	added->prefix = pool->prefix;
	added->tool = TOOL_NONE;
	added->mode = MODE_SHARED;
	added->hca_max = pool->hca_max;
	added->has_policy = true;
	import_pool_select_text(import, added, SELECT_IF_NAMES, link);
	import_nodes_copy(import, import->pool_count - 1, pool);
	part = *added;
	memmove(pool + 2, pool + 1, (size_t)(added - pool - 1) * sizeof(*pool));
	pool[1] = part;
	return &pool[1];
}

/* A share may be of any link in its pool, and a network is on one. So the resource keeps the
 * first master, and each further one gets a pool of its own. */
static const char *narrow(struct import *import, size_t index, const struct source_value *master)
{
	struct import_pool *pool = &import->pools[index], *added;
	const char *link = source_text(master), *name = pool->name;

	if (strpbrk(link, "*?[\\"))
		source_fail(master, "this is %s; expected a link's name", QUOTED(link));
	if (!pool->narrowed) {
		keep_only(import, pool, link);
		source_note(master, "%s now has only %s, so that its shares are on this network%s",
			    QUOTED(name), QUOTED(link),
			    pool->former_links.count
				    ? ""
				    : "; check that its other selectors match that link");
		return name;
	}
	added = split_off(import, index, master->origin, link);
	if (!added)
		return name;
	source_note(master, "%s leaves %s for the pool %s, whose shares need no request",
		    QUOTED(link), QUOTED(name), QUOTED(added->name));
	return added->name;
}

/* One request brought every HCA of a resource, and a slot is for one share. So the resource keeps
 * its first link, and its policy brings the others from pools of their own. */
static void spread(struct import *import, size_t index)
{
	struct import_pool *pool = &import->pools[index];

	keep_only(import, pool, pool->selectors[SELECT_IF_NAMES].items[0]);
	reader_note(
		&import->reader, pool->origin,
		"each link of %s is now a pool, and one request still brings them all; on a node that lacks one, its policy refuses pods",
		QUOTED(pool->name));
	for (size_t i = pool->former_links.count - 1; i > 0; i--) {
		struct import_pool *part =
			split_off(import, index, pool->origin, pool->former_links.items[i]);

		if (!part)
			return;
		pool = &import->pools[index];
		part->part_of = pool->name;
		for (enum selector j = 0; j < SELECT_COUNT; j++)
			if (j != SELECT_IF_NAMES)
				reader_has_memory(&import->reader,
						  strv_add_all(&part->selectors[j],
							       &pool->selectors[j]) == 0);
	}
}

static bool is_same_on_all_nodes(const struct import *import, const struct import_pool *pool)
{
	for (const struct import_pool *other = import->pools;
	     other < import->pools + import->pool_count; other++)
		if (other != pool && !other->merged && text_equal(other->name, pool->name))
			return false;
	return true;
}

void import_bind_rest(struct import *import)
{
	for (size_t i = 0; import->reader.result == 0 && i < import->pool_count; i++) {
		const struct import_pool *pool = &import->pools[i];
		const size_t links = pool->narrowed ? pool->former_links.count
						    : pool->selectors[SELECT_IF_NAMES].count;

		if (pool->mode != MODE_SHARED || !import_pool_is_live(pool) || links == 1)
			continue;
		if (links && !pool->has_policy && !pool->shadowed &&
		    is_same_on_all_nodes(import, pool))
			spread(import, i);
		else
			reader_note(
				&import->reader, pool->origin,
				"rdmaHcaMax now counts for each HCA, and a share is of one HCA; to give a pod several, set count in its policy and request as many");
	}
}

/* Pools of one name are for different nodes, and the network uses them all. */
static void set_share_link(struct import *import, struct import_network *network,
			   const struct source_value *master)
{
	for (size_t i = 0; i < import->pool_count; i++) {
		struct import_pool *pool = &import->pools[i];

		if (!import_pool_is_live(pool) || !text_equal(pool->name, network->pool))
			continue;
		if (claim_of(pool, network, source_text(master) ?: "") != CLAIM_EXACT)
			source_note(master,
				    "on the nodes of %s, a share may be on another link than this",
				    reader_place(&import->reader, pool->origin));
		if (pool->share_link && !text_equal(pool->share_link, network->type->plugin))
			network->problem = "another network has another kind of link on its master";
		else
			pool->share_link = network->type->plugin;
	}
}

static void bind_master(struct import *import, struct import_network *network)
{
	const struct source_value master = source_take(&network->settings, "master");
	const char *link = source_text(&master), *name;
	enum claim best = CLAIM_NONE;
	struct import_pool *pool;
	size_t index = 0;

	for (size_t i = 0; link && i < import->pool_count; i++) {
		const enum claim claim = claim_of(&import->pools[i], network, link);

		index = claim > best ? i : index;
		best = claim > best ? claim : best;
	}
	if (best == CLAIM_NONE) {
		source_drop(
			&network->object,
			"no shared RDMA resource has the master %s of %s, and vfplug makes a %s only with a share; keep Multus for it",
			link ? QUOTED(link) : "link", QUOTED(network->name), network->type->plugin);
		return;
	}
	pool = &import->pools[index];
	name = best == CLAIM_EXACT || pool->left_out ? pool->name : narrow(import, index, &master);
	use_pool(import, network, name);
	set_share_link(import, network, &master);
}

void import_bind(struct import *import, struct import_network *network)
{
	if (network->type->devices == DEVICES_VFS)
		bind_resource(import, network);
	else if (network->type->devices == DEVICES_ANY)
		bind_host_device(import, network);
	else if (network->type->devices == DEVICES_SHARED)
		bind_master(import, network);
}
