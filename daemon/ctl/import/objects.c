/* SPDX-License-Identifier: Apache-2.0 */
#include "ctl/import/objects.h"

#include "base/text.h"
#include "config/node.h"
#include "ctl/import/import.h"
#include "ctl/import/network.h"
#include "ctl/import/node_policy.h"
#include "ctl/import/pool.h"

/* The defaults of the plugin's --resource-prefix, and of the operator's resourcePrefix. */
#define PLUGIN_PREFIX "intel.com"
#define OPERATOR_PREFIX "openshift.io"
/* The operator writes this one, with a key for each node. */
#define OPERATOR_CONFIG_MAP "device-plugin-config"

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

/* The SR-IOV device plugin's resourceList. `prefix` is that of its command line. */
static void import_resource_list(struct import *import, const struct source_value *list,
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

/* The RDMA shared device plugin's configList. */
static void import_config_list(struct import *import, const struct source_value *list)
{
	for (size_t i = 0; i < source_length(list); i++) {
		struct source_value config = source_at(list, i);

		read_shared(import, &config);
	}
}

static const char *prefix_or(const struct import *import, const char *fallback)
{
	return import->prefix ? import->prefix : fallback;
}

static void read_plugin_config(struct import *import, struct source_value *config,
			       const char *prefix)
{
	const struct source_value resources = source_take(config, "resourceList");
	const struct source_value shared = source_take(config, "configList");

	if (!config->embedded && config->taken_count == 0) {
		if (source_take(config, "cniVersion").node || source_take(config, "type").node)
			source_fail(
				config,
				"a CNI config alone names no resource or namespace; give its NetworkAttachmentDefinition");
		source_fail(config,
			    "expected a resourceList, a configList, or an object with a kind");
		return;
	}
	import_resource_list(import, &resources, prefix_or(import, prefix));
	import_config_list(import, &shared);
	source_leave_rest(config, NO_SUCH_SETTING);
}

static bool mentions(const struct source_value *value, const char *word)
{
	const char *text = source_text(value);

	return text && strcasestr(text, word);
}

static bool holds_plugin_config(const struct source_value *value)
{
	return mentions(value, "resourceList") || mentions(value, "configList");
}

static void read_config_map(struct import *import, struct source_value *object, const char *name)
{
	const bool of_operator = name && text_equal(name, OPERATOR_CONFIG_MAP);
	const struct source_value data = source_take(object, "data");
	struct source_value value;
	const char *key;

	for (size_t i = 0; source_next(&data, &i, &key, &value);) {
		const size_t first = import->pool_count;
		struct source_value content;

		if (holds_plugin_config(&value)) {
			content = source_open(&value, false);
			read_plugin_config(import, &content,
					   of_operator ? OPERATOR_PREFIX : PLUGIN_PREFIX);
		} else if (!object->embedded && mentions(&value, "apiVersion") &&
			   mentions(&value, "sriov")) {
			content = source_open(&value, false);
			import_object(import, &content);
		} else {
			source_note(&value,
				    "not carried over: it has no resourceList or configList");
		}
		if (!of_operator || first == import->pool_count)
			continue;
		source_note(
			&value,
			"this was for one node; move its pools to a file in conf.d whose `nodes` names that");
		for (size_t j = first; j < import->pool_count; j++)
			import->pools[j].nodes = key;
	}
}

static void read_cluster_policy(struct import *import, struct source_value *spec)
{
	static const char *const plugins[] = { "sriovDevicePlugin", "rdmaSharedDevicePlugin" };
	struct source_value nodes;

	for (size_t i = 0; i < ARRAY_SIZE(plugins); i++) {
		struct source_value plugin = source_take(spec, plugins[i]);
		struct source_value config = source_take(&plugin, "config");

		config = source_open(&config, false);
		if (config.node)
			read_plugin_config(import, &config, PLUGIN_PREFIX);
		source_leave_rest(&plugin, "it is about the plugin's own pod");
	}
	nodes = source_take(spec, "nodeSelector");
	if (source_is_set(&nodes))
		source_note(
			&nodes,
			"not carried over: move these pools to a file in conf.d whose `nodes` lists those nodes");
	source_leave_rest(spec, "vfplug installs no driver or other component");
}

static void read_items(struct import *import, const struct source_value *items)
{
	for (size_t i = 0; i < source_length(items); i++) {
		struct source_value item = source_at(items, i);

		import_object(import, &item);
	}
}

static void read_kind(struct import *import, struct source_value *object, const char *kind)
{
	struct source_value metadata = source_take(object, "metadata");
	struct source_value spec = source_take(object, "spec");
	const char *name = source_take_text(&metadata, "name");

	if (text_equal(kind, "ConfigMap")) {
		read_config_map(import, object, name);
	} else if (text_ends_with(kind, "List")) {
		const struct source_value items = source_take(object, "items");

		read_items(import, &items);
	} else if (text_equal(kind, "NicClusterPolicy") || text_equal(kind, "NicNodePolicy")) {
		read_cluster_policy(import, &spec);
	} else if (text_equal(kind, "SriovNetworkNodePolicy")) {
		if (name && text_equal(name, "default"))
			source_note(
				object,
				"not carried over: the operator ignores the policy \"default\"");
		else
			import_node_policy(import, &spec, prefix_or(import, OPERATOR_PREFIX));
	} else if (text_equal(kind, "SriovNetwork")) {
		import_network_add(import, NETWORK_OF_OPERATOR, &metadata, &spec);
	} else if (text_equal(kind, "NetworkAttachmentDefinition")) {
		import_network_add(import, NETWORK_OF_MULTUS, &metadata, &spec);
	} else {
		source_note(object, "not carried over: import does not read the kind %s",
			    QUOTED(kind));
		return;
	}
	source_take(object, "apiVersion");
	source_take(object, "status");
	source_leave_rest(object, NO_SUCH_SETTING);
}

void import_object(struct import *import, struct source_value *object)
{
	const char *kind;

	if (!object->node)
		return;
	if (object->node->kind == NODE_LIST) {
		read_items(import, object);
		return;
	}
	kind = source_take_text(object, "kind");
	if (kind)
		read_kind(import, object, kind);
	else
		read_plugin_config(import, object, PLUGIN_PREFIX);
}
