/* SPDX-License-Identifier: Apache-2.0 */
#include "ctl/import/objects.h"

#include "base/text.h"
#include "config/node.h"
#include "ctl/import/device_plugins.h"
#include "ctl/import/import.h"
#include "ctl/import/network.h"
#include "ctl/import/node_policy.h"
#include "ctl/import/pool.h"

/* The defaults of the plugin's --resource-prefix, and of the operator's resourcePrefix. */
#define PLUGIN_PREFIX "intel.com"
#define OPERATOR_PREFIX "openshift.io"
/* The operator writes this one, with a key for each node. */
#define OPERATOR_CONFIG_MAP "device-plugin-config"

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
