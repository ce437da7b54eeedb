/* SPDX-License-Identifier: Apache-2.0 */
#include "ctl/import/device_plugins.h"

#include "base/text.h"
#include "config/place.h"
#include "ctl/import/import.h"
#include "ctl/import/pool.h"

#define SHARED_PLUGIN_PREFIX "rdma"

static void take_selector(struct import *import, struct import_pool *pool, enum selector selector,
			  struct source_value *map, const char *key)
{
	const struct source_value values = source_take(map, key);

	import_pool_select(import, pool, selector, &values);
}

/* The plugin binds nothing, so its `drivers` is all that tells a DPDK pool from another. */
static void read_drivers(struct import *import, struct import_pool *pool,
			 struct source_value *selectors)
{
	const struct source_value drivers = source_take(selectors, "drivers");
	const struct strv *names = &pool->selectors[SELECT_DRIVERS];
	size_t vfio = 0, uio = 0;

	import_pool_select(import, pool, SELECT_DRIVERS, &drivers);
	for (size_t i = 0; i < names->count; i++) {
		vfio += text_equal(names->items[i], "vfio-pci");
		uio += text_equal(names->items[i], "igb_uio") ||
		       text_equal(names->items[i], "uio_pci_generic");
	}
	pool->vfio = vfio && vfio + uio == names->count;
	if (uio && vfio + uio == names->count)
		import_pool_leave_out(import, pool, drivers.origin,
				      "vfplug has no UIO; use deviceType: vfio-pci");
	else if (pool->vfio)
		source_note(
			&drivers,
			"this takes only VFs that something else has bound to vfio-pci; for vfplug to bind them, remove drivers once pfNames selects only them");
	else if (vfio || uio)
		source_note(
			&drivers,
			"only the VFs with a kernel driver are offered; give those for DPDK a pool with deviceType: vfio-pci");
}

static void read_selectors(struct import *import, struct import_pool *pool,
			   struct source_value *selectors)
{
	take_selector(import, pool, SELECT_VENDORS, selectors, "vendors");
	take_selector(import, pool, SELECT_DEVICES, selectors, "devices");
	take_selector(import, pool, SELECT_PCI_ADDRESSES, selectors, "pciAddresses");
	take_selector(import, pool, SELECT_PF_NAMES, selectors, "pfNames");
	take_selector(import, pool, SELECT_ROOT_DEVICES, selectors, "rootDevices");
	take_selector(import, pool, SELECT_LINK_TYPES, selectors, "linkTypes");
	read_drivers(import, pool, selectors);
	pool->is_rdma = source_take_bool(selectors, "isRdma");
	pool->vhost_net = source_take_bool(selectors, "needVhostNet");
	import_pool_refuse_rest(import, pool, selectors);
	if (pool->is_rdma && !import_pool_names_pfs(pool) &&
	    !pool->selectors[SELECT_PCI_ADDRESSES].count)
		source_note(
			selectors,
			"isRdma is no selector here, so VFs without RDMA that match the others join the pool too, as unavailable");
}

static void read_resource(struct import *import, struct source_value *resource, const char *prefix)
{
	const char *name = source_need_text(resource, "resourceName");
	const char *own_prefix = source_take_text(resource, "resourcePrefix");
	const char *type = source_take_text(resource, "deviceType");
	const bool ignore_numa = source_take_bool(resource, "excludeTopology");
	const struct source_value list = source_take(resource, "selectors");

	if (type && !text_equal(type, "netDevice")) {
		source_note(
			resource,
			"%s is not carried over: its deviceType is %s, and vfplug has only netDevice",
			QUOTED(name), QUOTED(type));
		return;
	}
	if (source_length(&list) == 0)
		source_note(resource, "%s is not carried over: it has no selectors", QUOTED(name));
	for (size_t i = 0; i < source_length(&list); i++) {
		struct source_value selectors = source_at(&list, i);
		struct import_pool *pool = import_pool_add(
			import, source_length(&list) > 1 ? selectors.origin : resource->origin,
			name, own_prefix ? own_prefix : prefix);

		if (!pool)
			return;
		pool->ignore_numa = ignore_numa;
		read_selectors(import, pool, &selectors);
	}
	source_leave_rest(resource, NO_SUCH_SETTING);
}

void import_resource_list(struct import *import, const struct source_value *list,
			  const char *prefix)
{
	for (size_t i = 0; i < source_length(list); i++) {
		struct source_value resource = source_at(list, i);

		read_resource(import, &resource, prefix);
	}
}

static void read_shared(struct import *import, struct source_value *config)
{
	const char *name = source_need_text(config, "resourceName");
	const char *prefix = source_take_text(config, "resourcePrefix");
	const struct source_value hca_max = source_take(config, "rdmaHcaMax");
	const struct source_value devices = source_take(config, "devices");
	struct source_value selectors = source_take(config, "selectors");
	struct import_pool *pool = import_pool_add(import, config->origin, name,
						   prefix ? prefix : SHARED_PLUGIN_PREFIX);

	if (!pool)
		return;
	pool->shared = true;
	pool->hca_max = source_number(&hca_max);
	take_selector(import, pool, SELECT_VENDORS, &selectors, "vendors");
	take_selector(import, pool, SELECT_DEVICES, &selectors, "deviceIDs");
	take_selector(import, pool, SELECT_DRIVERS, &selectors, "drivers");
	take_selector(import, pool, SELECT_IF_NAMES, &selectors, "ifNames");
	take_selector(import, pool, SELECT_LINK_TYPES, &selectors, "linkTypes");
	for (enum selector i = 0; i < SELECT_COUNT; i++)
		if (pool->selectors[i].count && source_is_set(&devices))
			source_fail(&devices, "there are selectors too; keep one of the two");
	import_pool_select(import, pool, SELECT_IF_NAMES, &devices);
	import_pool_refuse_rest(import, pool, &selectors);
	if (pool->hca_max <= 0)
		import_pool_leave_out(import, pool, config->origin,
				      "without an rdmaHcaMax above 0, it offered nothing");
	else if (pool->selectors[SELECT_IF_NAMES].count != 1)
		source_note(
			&hca_max,
			"this now counts for each HCA, and a share is of one HCA; to give a pod several, set count in its policy and request as many");
	source_leave_rest(config, NO_SUCH_SETTING);
}

void import_config_list(struct import *import, const struct source_value *list)
{
	for (size_t i = 0; i < source_length(list); i++) {
		struct source_value config = source_at(list, i);

		read_shared(import, &config);
	}
}
