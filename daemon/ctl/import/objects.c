/* SPDX-License-Identifier: Apache-2.0 */
#include "ctl/import/objects.h"

#include "base/text.h"
#include "config/node.h"
#include "ctl/import/import.h"
#include "ctl/import/ipam.h"
#include "ctl/import/network.h"
#include "ctl/import/node_policy.h"
#include "ctl/import/nodes.h"
#include "ctl/import/plugins.h"
#include "ctl/import/pool.h"

/* The operator writes this one, with a key for each node. */
#define OPERATOR_CONFIG_MAP "device-plugin-config"
#define NO_COMPONENTS "vfplug installs no driver or other component"

static bool mentions(const struct source_value *value, const char *word)
{
	return value->node && value->node->text && strcasestr(value->node->text, word);
}

static bool holds_plugin_config(const struct source_value *value)
{
	return mentions(value, "resourceList") || mentions(value, "configList");
}

static void read_generated(struct import *import, size_t first, const char *node,
			   const char *namespace)
{
	import_nodes_name(import, first, node);
	for (size_t i = first; i < import->pool_count; i++) {
		import->pools[i].tool = TOOL_OPERATOR;
		import->pools[i].tool_namespace = namespace;
		import->pools[i].generated = true;
	}
}

static void read_data(struct import *import, const struct source_value *data,
		      const struct source_value *metadata)
{
	const char *name = source_take_text(metadata, "name");
	struct source_value value, content;
	const char *key;

	for (size_t i = 0; source_next(data, &i, &key, &value);) {
		const size_t first = import->pool_count;

		if (!data->embedded && mentions(&value, "apiVersion") &&
		    mentions(&value, "sriov")) {
			content = source_open(&value, false);
			import_object(import, &content);
		} else if (holds_plugin_config(&value)) {
			content = source_open(&value, false);
			import_plugin_config(import, &content);
		} else {
			source_drop(&value, "it has no resourceList or configList");
		}
		if (name && text_equal(name, OPERATOR_CONFIG_MAP))
			read_generated(import, first, key, source_take_text(metadata, "namespace"));
	}
}

static bool read_nvidia_spec(struct import *import, const struct source_value *spec)
{
	const size_t first = import->pool_count;

	if (!import_nvidia_plugins(import, spec))
		return false;
	import->has_nvidia_objects = true;
	import_nodes_read(import, first, spec);
	source_leave_rest(spec, NO_COMPONENTS);
	return true;
}

/* The device plugin's has the prefix among its arguments. */
static void read_daemon_set(struct import *import, const struct source_value *spec)
{
	const struct source_value template = source_take(spec, "template");
	const struct source_value pod = source_take(&template, "spec");
	const struct source_value containers = source_take(&pod, "containers");

	for (size_t i = 0; i < source_length(&containers); i++) {
		const struct source_value container = source_at(&containers, i);
		const struct source_value arguments = source_take(&container, "args");

		for (size_t j = 0; j < source_length(&arguments); j++) {
			const struct source_value argument = source_at(&arguments, j);
			const char *text = source_text(&argument) ?: "";
			const char *prefix =
				text_after(text + strspn(text, "-"), "resource-prefix=");

			import->plugin_prefix = prefix ?: import->plugin_prefix;
		}
	}
	source_drop(
		spec,
		"of a DaemonSet, only --resource-prefix is read; if it keeps a plugin to some nodes, give the pools a nodeSelector");
}

static void read_items(struct import *import, const struct source_value *items)
{
	for (size_t i = 0; i < source_length(items); i++) {
		const struct source_value item = source_at(items, i);

		import_object(import, &item);
	}
}

/* Only Multus's annotations bear on a network. The rest is Kubernetes' own, or some tool's. */
static void ignore_metadata(const struct source_value *metadata)
{
	const struct source_value annotations = source_take(metadata, "annotations");
	struct source_value value;
	const char *key;

	source_ignore_field(metadata, "name");
	source_ignore_field(metadata, "namespace");
	for (size_t i = 0; source_next(metadata, &i, &key, &value);)
		source_ignore(&value);
	for (size_t i = 0; source_next(&annotations, &i, &key, &value);)
		if (!text_after(key, "k8s.v1.cni.cncf.io/"))
			source_ignore(&value);
}

/* Overlays and alternatives in one folder do that. */
static void note_redefinition(struct import *import, size_t first,
			      const struct source_value *object, const char *kind)
{
	const struct source_value metadata = source_take(object, "metadata");
	const char *name = source_take_text(&metadata, "name"), *identity;

	if (first == import->pool_count || !name || import->pools[first].object)
		return;
	identity = reader_format(&import->reader, "%s %s/%s", kind,
				 source_take_text(&metadata, "namespace") ?: "", name);
	for (size_t i = first; i < import->pool_count; i++)
		import->pools[i].object = identity;
	for (size_t i = 0; i < first; i++)
		if (text_equal(import->pools[i].object ?: "", identity)) {
			source_note(
				object,
				"the %s %s is also at %s; a cluster keeps only the last, and here both count",
				kind, QUOTED(name),
				reader_place(&import->reader, import->pools[i].origin));
			return;
		}
}

static void read_kind(struct import *import, const struct source_value *object, const char *kind)
{
	const struct source_value metadata = source_take(object, "metadata");
	const struct source_value spec = source_take(object, "spec");
	const char *name = source_take_text(&metadata, "name");
	const char *version = source_take_text(object, "apiVersion") ?: "";

	ignore_metadata(&metadata);
	source_ignore_field(object, "status");
	if (text_after(version, "mellanox.com/") || text_after(version, NV_IPAM_GROUP))
		import->has_nvidia_objects = true;
	if (text_equal(kind, "ConfigMap")) {
		const struct source_value data = source_take(object, "data");

		read_data(import, &data, &metadata);
	} else if (text_ends_with(kind, "List")) {
		const struct source_value items = source_take(object, "items");

		read_items(import, &items);
	} else if (text_equal(kind, "NicClusterPolicy") || text_equal(kind, "NicNodePolicy")) {
		if (!read_nvidia_spec(import, &spec))
			source_drop(&spec, NO_COMPONENTS);
	} else if (text_equal(kind, "SriovNetworkNodePolicy")) {
		if (name && text_equal(name, "default"))
			source_drop(object, "the operator ignores the policy \"default\"");
		else
			import_node_policy(import, &spec, source_take_text(&metadata, "namespace"));
	} else if (text_equal(kind, "DaemonSet")) {
		read_daemon_set(import, &spec);
	} else if (name && text_after(version, NV_IPAM_GROUP) &&
		   (text_equal(kind, "IPPool") || text_equal(kind, "CIDRPool"))) {
		import_range_add(import, kind, name, &spec);
	} else if (!import_network_add(import, kind, object)) {
		source_drop(object, "import does not read the kind %s", QUOTED(kind));
	}
}

/* What guides print: the part of an object that matters to them, or a chart's values. */
static void read_fragment(struct import *import, const struct source_value *map)
{
	const struct source_value none = { .reader = map->reader };
	struct source_value data, config, spec;

	if (import_plugin_config(import, map) || read_nvidia_spec(import, map))
		return;
	data = source_take(map, "data");
	config = source_take(map, "config");
	spec = source_take(map, "spec");
	if (source_take(map, "nicSelector").node) {
		import_node_policy(import, map, NULL);
	} else if (source_take(map, "resourceName").node &&
		   (source_take(map, "selectors").node || source_take(map, "rdmaHcaMax").node)) {
		import_plugin_entry(import, map);
	} else if (source_take(map, "type").node || source_take(map, "cniVersion").node) {
		import_network_add_config(import, map);
	} else if (data.node) {
		read_data(import, &data, &none);
	} else if (holds_plugin_config(&config)) {
		config = source_open(&config, false);
		import_plugin_config(import, &config);
	} else if (spec.node) {
		read_fragment(import, &spec);
	} else {
		source_fail(
			map,
			"expected a resourceList, a configList, a device plugin's section, a CNI config, or an object with a kind");
	}
}

void import_object(struct import *import, const struct source_value *object)
{
	const size_t first = import->pool_count;
	const char *kind;

	if (!object->node)
		return;
	if (object->node->kind == NODE_LIST) {
		read_items(import, object);
		return;
	}
	kind = source_take_text(object, "kind");
	if (!kind) {
		read_fragment(import, object);
		return;
	}
	read_kind(import, object, kind);
	note_redefinition(import, first, object, kind);
}
