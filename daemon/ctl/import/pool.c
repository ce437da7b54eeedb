/* SPDX-License-Identifier: Apache-2.0 */
#include "ctl/import/pool.h"

#include "base/array.h"
#include "base/json.h"
#include "base/text.h"
#include "config/node.h"
#include "ctl/import/import.h"

/* Every pool is compared with every other. */
#define POOLS_MAX 2048U
#define SELECTOR_VALUES_MAX 8192U
#define SELECTOR_LENGTH_MAX 256U

static const char *const selector_names[SELECT_COUNT] = {
	[SELECT_PF_NAMES] = "pfNames",
	[SELECT_ROOT_DEVICES] = "rootDevices",
	[SELECT_PCI_ADDRESSES] = "pciAddresses",
	[SELECT_VENDORS] = "vendors",
	[SELECT_DEVICES] = "devices",
	[SELECT_PF_DEVICES] = "pfDevices",
	[SELECT_DRIVERS] = "drivers",
	[SELECT_LINK_TYPES] = "linkTypes",
	[SELECT_IF_NAMES] = "ifNames",
	[SELECT_MAC_ADDRESSES] = "macAddresses",
};

struct import_pool *import_pool_add(struct import *import, struct source_place origin,
				    const char *name, const char *prefix)
{
	struct import_pool *pool;

	if (import->pool_count == POOLS_MAX)
		reader_fail(&import->reader, origin, "too many resources; the limit is %u",
			    POOLS_MAX);
	if (import->reader.result < 0)
		return NULL;
	pool = ARRAY_ADD(import->pools, import->pool_count);
	if (!reader_has_memory(&import->reader, pool))
		return NULL;
	*pool = (struct import_pool){ .origin = origin,
				      .name = name,
				      .prefix = prefix,
				      .num_vfs = -1,
				      .mtu = -1,
				      .hca_max = -1,
				      .position = import->pool_count };
	return pool;
}

/* The plugin looks only at the first entry for a PF, and vfplug would add up their ranges. */
static bool repeats_pf(const struct strv *entries, const char *entry)
{
	const size_t length = strcspn(entry, "#");

	for (size_t i = 0; i < entries->count; i++)
		if (strncasecmp(entries->items[i], entry, length) == 0 &&
		    strchr("#", entries->items[i][length]))
			return true;
	return false;
}

void import_pool_select(struct import *import, struct import_pool *pool, enum selector selector,
			const struct source_value *values)
{
	for (size_t i = 0; i < source_length(values); i++) {
		const struct source_value value = source_at(values, i);
		const char *text = source_text(&value);

		if (!text || strlen(text) > SELECTOR_LENGTH_MAX) {
			source_fail(&value, "expected a value of 1 to %u characters",
				    SELECTOR_LENGTH_MAX);
			return;
		}
		for (const char *range = text; range; range = strchr(range + 1, ','))
			import->selector_count++;
		if (import->selector_count > SELECTOR_VALUES_MAX)
			source_fail(&value, "too many values in selectors; the limit is %u",
				    SELECTOR_VALUES_MAX);
		if ((selector == SELECT_PF_NAMES || selector == SELECT_ROOT_DEVICES) &&
		    repeats_pf(&pool->selectors[selector], text)) {
			source_note(
				&value,
				"not carried over: only the first entry for a PF had any effect");
			continue;
		}
		if (selector == SELECT_IF_NAMES && strpbrk(text, "*?[\\"))
			import_pool_leave_out(import, pool, value.origin,
					      "this was an exact name, and would be a glob here");
		import_pool_select_text(import, pool, selector, text);
	}
}

void import_pool_select_text(struct import *import, struct import_pool *pool,
			     enum selector selector, const char *text)
{
	reader_has_memory(&import->reader, strv_add(&pool->selectors[selector], text) == 0);
}

void import_pool_leave_out(struct import *import, struct import_pool *pool,
			   struct source_place origin, const char *reason)
{
	pool->left_out = true;
	reader_note(&import->reader, origin, "%s is commented out: %s", QUOTED(pool->name), reason);
}

void import_pool_refuse_rest(struct import *import, struct import_pool *pool,
			     const struct source_value *selectors)
{
	struct source_value rest;
	const char *key;

	for (size_t i = 0; source_next(selectors, &i, &key, &rest);) {
		if (source_is_set(&rest))
			import_pool_leave_out(
				import, pool, rest.origin,
				"vfplug has no such selector, and without it the pool could take other devices; name its devices in another way");
		source_ignore(&rest);
	}
}

bool import_pool_names_pfs(const struct import_pool *pool)
{
	return pool->selectors[SELECT_PF_NAMES].count || pool->selectors[SELECT_ROOT_DEVICES].count;
}

struct import_pool *import_find_pool(const struct import *import, const char *name)
{
	struct import_pool *found = NULL;

	for (size_t i = 0; name && i < import->pool_count; i++) {
		struct import_pool *pool = &import->pools[i];

		if (pool->merged || !text_equal(pool->name, name))
			continue;
		if (!pool->left_out)
			return pool;
		found = pool;
	}
	return found;
}

bool import_pool_is_live(const struct import_pool *pool)
{
	return !pool->left_out && !pool->merged;
}

/* Pools of one name are for different nodes, and one policy serves them all. */
bool import_pool_set_interface(struct import *import, const struct import_pool *first,
			       struct json *interface)
{
	bool vfio = false, same_mtu = true;

	for (size_t i = 0; i < import->pool_count; i++) {
		const struct import_pool *pool = &import->pools[i];

		if (!import_pool_is_live(pool) || !text_equal(pool->name, first->name))
			continue;
		vfio |= pool->vfio;
		same_mtu &= pool->mtu == first->mtu;
	}
	if (!same_mtu)
		reader_note(
			&import->reader, first->origin,
			"the node policies of %s differ in mtu, so the policy sets none for the VF",
			QUOTED(first->name));
	else if (first->mtu > 0 && !vfio)
		json_add_i64(interface, "mtu", first->mtu);
	if (first->ignore_numa)
		json_add_text(interface, "numa", "ignore");
	return vfio;
}

void import_pool_write(const struct import_pool *pool, struct json *object)
{
	struct json *selectors;

	json_add_text(object, "name", pool->name);
	json_add_text(object, "resourcePrefix", pool->prefix);
	if (pool->mode == MODE_SHARED || pool->mode == MODE_WHOLE)
		json_add_text(object, "mode", pool->mode == MODE_SHARED ? "shared" : "hostDevice");
	selectors = json_add_object(object, "selectors");
	for (enum selector i = 0; i < SELECT_COUNT; i++)
		if (pool->selectors[i].count)
			json_add_strv(selectors, selector_names[i], &pool->selectors[i]);
	if (pool->num_vfs >= 0)
		json_add_i64(object, "numVfs", pool->num_vfs);
	if (pool->mtu > 0 && pool->mode == MODE_VFS && !pool->external)
		json_add_i64(object, "pfMtu", pool->mtu);
	if (pool->share_link && text_equal(pool->share_link, "ipvlan"))
		json_add_text(object, "shareLink", pool->share_link);
	if (pool->hca_max >= 0)
		json_add_i64(object, "rdmaHcaMax", pool->hca_max);
	if (pool->vfio)
		json_add_text(object, "deviceType", "vfio-pci");
	json_add_flag(object, "allowNoIommu", pool->no_iommu);
	json_add_flag(object, "isRdma", pool->is_rdma);
	json_add_flag(object, "needVhostNet", pool->vhost_net);
	/* A device plugin gives nothing without a request, and quotas rely on that. */
	json_add_flag(object, "requireRequest", pool->tool != TOOL_NONE);
}

void import_pool_clear(struct import_pool *pool)
{
	for (enum selector i = 0; i < SELECT_COUNT; i++)
		strv_clear(&pool->selectors[i]);
	strv_clear(&pool->former_links);
	json_free(&pool->nodes);
}
