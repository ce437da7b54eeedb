/* SPDX-License-Identifier: Apache-2.0 */
#include "ctl/import/network.h"

#include <ctype.h>

#include "base/array.h"
#include "base/text.h"
#include "config/node.h"
#include "ctl/import/import.h"
#include "ctl/import/pool.h"

#define NETWORKS_MAX 4096U
#define NAMESPACE_MAX 63
#define OBJECT_NAME_MAX 253
#define LOWER_AND_DIGITS "abcdefghijklmnopqrstuvwxyz0123456789"

static const struct network_type types[] = {
	{ "sriov", "SriovNetwork", DEVICES_VFS, false },
	{ "ib-sriov", "SriovIBNetwork", DEVICES_VFS, false },
	{ "host-device", "HostDeviceNetwork", DEVICES_ANY, true },
	{ "macvlan", "MacvlanNetwork", DEVICES_SHARED, true },
	{ "ipoib", "IPoIBNetwork", DEVICES_SHARED, true },
	{ "ipvlan", NULL, DEVICES_SHARED, false },
	{ "bond", NULL, DEVICES_BOND, false },
};

bool import_network_is(const struct import_network *network, const char *plugin)
{
	return text_equal(network->type->plugin, plugin);
}

/* A namespace becomes a glob that grants devices, so nothing but a real name may pass. */
static void check_name(const struct source_value *where, const char *what, const char *name,
		       const char *alphabet, size_t max)
{
	const size_t length = strlen(name);

	if (length == 0 || length > max || name[strspn(name, alphabet)] ||
	    !isalnum((unsigned char)name[0]) || !isalnum((unsigned char)name[length - 1]))
		source_fail(where, "%s is no valid %s in Kubernetes", QUOTED(name), what);
}

static void keep(struct import *import, struct import_network *network,
		 const struct source_value *where)
{
	struct reader *reader = &import->reader;

	if (!network->namespace) {
		network->namespace = "default";
		source_note(where, "there is no namespace, so the policy is for \"default\"");
	}
	check_name(where, "name", network->name, LOWER_AND_DIGITS "-.", OBJECT_NAME_MAX);
	check_name(where, "namespace", network->namespace, LOWER_AND_DIGITS "-", NAMESPACE_MAX);
	network->cni_name = network->cni_name ?: network->name;
	/* An operator makes a NetworkAttachmentDefinition of each network, so a dump has both. */
	for (size_t i = 0; i < import->network_count; i++) {
		struct import_network *first = &import->networks[i], loser;

		if (!text_equal(first->name, network->name) ||
		    !text_equal(first->namespace, network->namespace))
			continue;
		/* The operator's own object counts, since it overwrites the other. */
		loser = first->is_cni && !network->is_cni ? *first : *network;
		if (first->is_cni && !network->is_cni)
			*first = *network;
		if (!first->prefix && first->resource && loser.resource &&
		    text_equal(first->resource, loser.resource))
			first->prefix = loser.prefix;
		source_drop(&loser.object, "%s defines this network too",
			    reader_place(reader, first->spec.origin));
		return;
	}
	if (import->network_count == NETWORKS_MAX)
		source_fail(where, "too many networks; the limit is %u", NETWORKS_MAX);
	if (reader->result == 0)
		reader_has_memory(reader, ARRAY_APPEND(import->networks, import->network_count,
						       *network) == 0);
}

static void set_resource(struct import_network *network, const char *resource)
{
	const char *slash = resource ? strchr(resource, '/') : NULL;

	network->resource = slash ? slash + 1 : resource;
	if (slash)
		network->prefix = reader_format(network->object.reader, "%.*s",
						(int)(slash - resource), resource);
}

/* Of one plugin or of a list. False, with a note, if it is no network that vfplug makes. */
static bool read_config(struct import_network *network, const struct source_value *config)
{
	const char *type;

	network->is_cni = true;
	network->chain = source_take(config, "plugins");
	network->chain_start = 1;
	network->settings =
		source_length(&network->chain) ? source_at(&network->chain, 0) : *config;
	network->cni_name = source_take_text(config, "name");
	source_ignore_field(config, "cniVersion");
	source_ignore_field(&network->settings, "cniVersion");
	source_ignore_field(&network->settings, "name");
	type = source_take_text(&network->settings, "type");
	for (size_t i = 0; type && i < ARRAY_SIZE(types); i++)
		if (text_equal(type, types[i].plugin))
			network->type = &types[i];
	if (!network->type)
		source_drop(
			&network->object,
			"the network's type is %s, which vfplug does not replace; keep Multus for it",
			type ? QUOTED(type) : "missing");
	return network->type;
}

static bool read_attachment(struct import_network *network, const struct source_value *metadata)
{
	const struct source_value annotations = source_take(metadata, "annotations");
	struct source_value config = source_take(&network->spec, "config");

	config = source_open(&config, false);
	network->namespace = source_take_text(metadata, "namespace");
	set_resource(network, source_take_text(&annotations, RESOURCE_ANNOTATION));
	return read_config(network, &config);
}

static void read_spec(struct import_network *network, const struct source_value *metadata)
{
	const struct source_value *spec = &network->spec;
	const struct source_value chain = source_take(spec, "metaPlugins");

	network->settings = *spec;
	network->chain = source_open(&chain, true);
	/* NVIDIA's objects are in no namespace. */
	network->namespace =
		source_take_text(spec, "networkNamespace")
			?: (network->type->of_nvidia ? "default"
						     : source_take_text(metadata, "namespace"));
	if (network->type->devices == DEVICES_SHARED)
		return;
	set_resource(network, source_need_text(spec, "resourceName"));
	if (network->type->of_nvidia && !network->prefix)
		network->prefix = NVIDIA_PREFIX;
}

bool import_network_add(struct import *import, const char *kind, const struct source_value *object)
{
	const struct source_value metadata = source_take(object, "metadata");
	struct import_network network = { .object = *object, .spec = source_take(object, "spec") };

	for (size_t i = 0; i < ARRAY_SIZE(types); i++)
		if (types[i].kind && text_equal(kind, types[i].kind))
			network.type = &types[i];
	if (network.type)
		read_spec(&network, &metadata);
	else if (!text_equal(kind, "NetworkAttachmentDefinition"))
		return false;
	else if (!read_attachment(&network, &metadata))
		return true;
	network.name = source_need_text(&metadata, "name");
	keep(import, &network, &metadata);
	return true;
}

void import_network_add_config(struct import *import, const struct source_value *config)
{
	struct import_network network = { .object = *config, .spec = *config };

	if (!read_config(&network, config))
		return;
	network.name = network.cni_name;
	if (network.name)
		keep(import, &network, config);
	else
		source_fail(config,
			    "this CNI config has no name; give its NetworkAttachmentDefinition");
}
