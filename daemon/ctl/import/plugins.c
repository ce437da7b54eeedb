/* SPDX-License-Identifier: Apache-2.0 */
#include "ctl/import/plugins.h"

#include "base/text.h"
#include "config/node.h"
#include "ctl/import/import.h"
#include "ctl/import/pool.h"

#define SHARED_PLUGIN_PREFIX "rdma"
/* What NVIDIA's chart fills in. */
#define CHART_HCA_MAX 63

static void take_selector(struct import *import, struct import_pool *pool, enum selector selector,
			  const struct source_value *map, const char *key)
{
	const struct source_value values = source_take(map, key);

	import_pool_select(import, pool, selector, &values);
}

/* The plugin binds nothing, so its `drivers` is all that tells a DPDK pool from another. */
static void read_drivers(struct import *import, struct import_pool *pool,
			 const struct source_value *selectors)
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
	if (uio && uio == names->count)
		import_pool_leave_out(import, pool, drivers.origin,
				      "vfplug has no UIO; use deviceType: vfio-pci");
	else if (pool->vfio)
		source_note(
			&drivers,
			"this takes only devices that something else has bound to vfio-pci%s; for vfplug to bind them, remove drivers once the other selectors match only them",
			uio ? ", and none on UIO" : "");
	else if (vfio || uio)
		source_note(
			&drivers,
			"only the VFs with a kernel driver are offered; give those for DPDK a pool with deviceType: vfio-pci");
}

static void read_selectors(struct import *import, struct import_pool *pool,
			   const struct source_value *selectors)
{
	take_selector(import, pool, SELECT_VENDORS, selectors, "vendors");
	take_selector(import, pool, SELECT_DEVICES, selectors, "devices");
	take_selector(import, pool, SELECT_PCI_ADDRESSES, selectors, "pciAddresses");
	take_selector(import, pool, SELECT_PF_NAMES, selectors, "pfNames");
	take_selector(import, pool, SELECT_ROOT_DEVICES, selectors, "rootDevices");
	take_selector(import, pool, SELECT_LINK_TYPES, selectors, "linkTypes");
	read_drivers(import, pool, selectors);
	pool->is_rdma |= source_take_bool(selectors, "isRdma");
	pool->vhost_net = source_take_bool(selectors, "needVhostNet");
	if (source_take_bool(selectors, "excludeTopology")) {
		const struct source_value misplaced = source_take(selectors, "excludeTopology");

		source_drop(&misplaced, "the plugin ignored it among the selectors");
	}
	import_pool_refuse_rest(import, pool, selectors);
	if (pool->is_rdma && !import_pool_names_pfs(pool) &&
	    !pool->selectors[SELECT_PCI_ADDRESSES].count)
		source_note(
			selectors,
			"isRdma is no selector here, so devices without RDMA that match the others join the pool too, as unavailable");
}

/* The plugin's first format had no selectors, only PFs by their addresses. */
static void read_first_format(struct import *import, const struct source_value *resource,
			      struct import_pool *pool, const char *type)
{
	const bool vfs = source_take_bool(resource, "sriovMode");

	pool->mode = vfs ? MODE_VFS : MODE_WHOLE;
	take_selector(import, pool, vfs ? SELECT_ROOT_DEVICES : SELECT_PCI_ADDRESSES, resource,
		      "rootDevices");
	pool->is_rdma = source_take_bool(resource, "isRdma");
	pool->vfio = type && text_equal(type, "vfio");
	if (type && !pool->vfio && !text_equal(type, "netdevice"))
		import_pool_leave_out(import, pool, resource->origin,
				      "vfplug has only the device types netdevice and vfio-pci");
}

static void read_resource(struct import *import, const struct source_value *resource)
{
	const char *name = source_need_text(resource, "resourceName");
	const char *prefix = source_take_text(resource, "resourcePrefix");
	const char *type = source_take_text(resource, "deviceType");
	const bool ignore_numa = source_take_bool(resource, "excludeTopology");
	const struct source_value list = source_take(resource, "selectors");
	struct import_pool *pool;

	if (!list.node && source_take(resource, "rootDevices").node) {
		pool = import_pool_add(import, resource->origin, name, prefix);
		if (pool)
			read_first_format(import, resource, pool, type);
		return;
	}
	if (type && !text_equal(type, "netDevice"))
		source_drop(resource, "%s has the deviceType %s, and vfplug has only netDevice",
			    QUOTED(name), QUOTED(type));
	else if (source_length(&list) == 0)
		source_drop(resource, "%s has no selectors", QUOTED(name));
	else
		for (size_t i = 0; i < source_length(&list); i++) {
			const struct source_value selectors = source_at(&list, i);

			pool = import_pool_add(import,
					       source_length(&list) > 1 ? selectors.origin
									: resource->origin,
					       name, prefix);
			if (!pool)
				return;
			pool->ignore_numa = ignore_numa;
			/* Early releases had it here. */
			pool->is_rdma = source_take_bool(resource, "isRdma");
			read_selectors(import, pool, &selectors);
		}
}

static void read_shares(struct import *import, struct import_pool *pool,
			const struct source_value *selectors, const struct source_value *devices)
{
	pool->mode = MODE_SHARED;
	take_selector(import, pool, SELECT_VENDORS, selectors, "vendors");
	take_selector(import, pool, SELECT_DEVICES, selectors, "deviceIDs");
	take_selector(import, pool, SELECT_DRIVERS, selectors, "drivers");
	take_selector(import, pool, SELECT_IF_NAMES, selectors, "ifNames");
	take_selector(import, pool, SELECT_LINK_TYPES, selectors, "linkTypes");
	for (enum selector i = 0; i < SELECT_COUNT; i++)
		if (pool->selectors[i].count && source_is_set(devices))
			source_fail(devices, "there are selectors too; keep one of the two");
	import_pool_select(import, pool, SELECT_IF_NAMES, devices);
	import_pool_refuse_rest(import, pool, selectors);
	if (pool->hca_max <= 0)
		import_pool_leave_out(import, pool, pool->origin,
				      "without an rdmaHcaMax above 0, it offered nothing");
}

static void read_shared(struct import *import, const struct source_value *config)
{
	const char *name = source_need_text(config, "resourceName");
	const char *prefix = source_take_text(config, "resourcePrefix");
	const struct source_value hca_max = source_take(config, "rdmaHcaMax");
	const struct source_value devices = source_take(config, "devices");
	const struct source_value selectors = source_take(config, "selectors");
	struct import_pool *pool =
		import_pool_add(import, config->origin, name, prefix ?: SHARED_PLUGIN_PREFIX);

	if (!pool)
		return;
	pool->hca_max = source_number(&hca_max);
	read_shares(import, pool, &selectors, &devices);
}

void import_plugin_entry(struct import *import, const struct source_value *entry)
{
	if (source_take(entry, "rdmaHcaMax").node)
		read_shared(import, entry);
	else
		read_resource(import, entry);
}

bool import_plugin_config(struct import *import, const struct source_value *config)
{
	const struct source_value resources = source_take(config, "resourceList");
	const struct source_value shares = source_take(config, "configList");
	const struct source_value interval = source_take(config, "periodicUpdateInterval");

	for (size_t i = 0; i < source_length(&resources); i++) {
		const struct source_value entry = source_at(&resources, i);

		read_resource(import, &entry);
	}
	for (size_t i = 0; i < source_length(&shares); i++) {
		const struct source_value entry = source_at(&shares, i);

		read_shared(import, &entry);
	}
	source_drop(&interval, "vfplug follows the kernel's events");
	return resources.node || shares.node;
}

/* In the values of NVIDIA's chart, selectors stand beside the name. */
static void read_chart_resource(struct import *import, const struct source_value *entry,
				bool shared)
{
	const char *name = source_need_text(entry, "name");
	struct import_pool *pool = import_pool_add(import, entry->origin, name,
						   shared ? SHARED_PLUGIN_PREFIX : NVIDIA_PREFIX);

	if (pool && shared) {
		const struct source_value hca_max = source_take(entry, "rdmaHcaMax");
		const struct source_value none = { .reader = entry->reader };

		pool->hca_max =
			source_number(&hca_max) > 0 ? source_number(&hca_max) : CHART_HCA_MAX;
		read_shares(import, pool, entry, &none);
	} else if (pool) {
		pool->is_rdma = true;
		read_selectors(import, pool, entry);
	}
}

static bool read_nvidia_plugin(struct import *import, const struct source_value *plugin,
			       bool shared)
{
	const struct source_value deploy = source_take(plugin, "deploy");
	const struct source_value resources = source_take(plugin, "resources");
	struct source_value config = source_take(plugin, "config");
	const size_t first = import->pool_count;

	if (deploy.node && !source_take_bool(plugin, "deploy")) {
		source_drop(plugin, "it was not deployed");
		return true;
	}
	config = source_open(&config, false);
	import_plugin_config(import, &config);
	for (size_t i = 0; i < source_length(&resources); i++) {
		const struct source_value entry = source_at(&resources, i);

		read_chart_resource(import, &entry, shared);
	}
	for (size_t i = first; i < import->pool_count; i++)
		import->pools[i].for_host_device = true;
	source_leave_rest(plugin, "it is about the plugin's own pod");
	return plugin->node;
}

bool import_nvidia_plugins(struct import *import, const struct source_value *spec)
{
	const struct source_value sriov = source_take(spec, "sriovDevicePlugin");
	const struct source_value shared = source_take(spec, "rdmaSharedDevicePlugin");
	const bool has_sriov = read_nvidia_plugin(import, &sriov, false);

	return read_nvidia_plugin(import, &shared, true) || has_sriov;
}
