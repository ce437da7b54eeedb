/* SPDX-License-Identifier: Apache-2.0 */
#include "ctl/import/policy.h"

#include "base/json.h"
#include "base/text.h"
#include "ctl/import/import.h"
#include "ctl/import/network.h"
#include "ctl/import/pool.h"

#define LABEL_NAME_MAX 63

static const char *label_for(struct reader *reader, const char *name)
{
	if (strlen(name) <= LABEL_NAME_MAX)
		return reader_format(reader, "network.vfplug.io/%s", name);
	return reader_format(reader, "network.vfplug.io/%.*s-%08x", LABEL_NAME_MAX - 9, name,
			     text_hash(TEXT_HASH_START, name));
}

/* Multus goes on making an IPoIB link itself, and vfplug adds the share beside it. */
static enum import_match match_of(const struct import *import, const struct import_network *network)
{
	return import->match == IMPORT_THROUGH_MULTUS && import_network_is(network, "ipoib")
		       ? IMPORT_BY_ANNOTATION
		       : import->match;
}

/* Returns its one interface. */
static struct json *write_policy(struct reader *reader, struct json *policy, enum import_match by,
				 const char *namespace, const char *network, const char *pool)
{
	struct json *match, *interface;

	json_add_flag(policy, "cni", by == IMPORT_THROUGH_MULTUS);
	match = json_add_object(policy, "match");
	json_add_text(json_add_array(match, "namespaces"), NULL, namespace);
	if (by == IMPORT_BY_LABEL)
		json_add_text(json_add_object(match, "matchLabels"), label_for(reader, network),
			      "true");
	else if (by == IMPORT_BY_ANNOTATION)
		json_add_text(json_add_array(match, "networks"), NULL,
			      reader_format(reader, "%s/%s", namespace, network));
	interface = json_add_object(json_add_array(policy, "interfaces"), NULL);
	json_add_text(interface, "pool", pool);
	return interface;
}

void import_policy_make(struct import *import, struct import_network *network)
{
	struct reader *reader = &import->reader;

	network->policy = json_new_object();
	json_add_text(network->policy, "name",
		      reader_format(reader, "%s.%s", network->namespace, network->name));
	network->interface = write_policy(reader, network->policy, match_of(import, network),
					  network->namespace, network->name, network->pool);
}

struct json *import_policy_suggest(struct import *import, const struct import_pool *pool)
{
	struct json *policy = json_new_object(), *interfaces;

	json_add_text(policy, "name", pool->name);
	import_pool_set_interface(import, pool,
				  write_policy(&import->reader, policy, IMPORT_BY_LABEL,
					       "NAMESPACE", pool->name, pool->name));
	interfaces = (struct json *)json_get(policy, "interfaces");
	for (const struct import_pool *part = pool + 1;
	     part < import->pools + import->pool_count && part->part_of == pool->name; part++)
		json_add_text(json_add_object(interfaces, NULL), "pool", part->name);
	return policy;
}

const char *import_policy_advice(struct import *import, const struct import_network *network)
{
	struct reader *reader = &import->reader;
	const enum import_match by = match_of(import, network);

	return reader_format(
		reader, "For %s, pods must be in the namespace %s%s", network->name,
		network->namespace,
		by == IMPORT_BY_LABEL	     ? reader_format(reader, " and have the label %s=true",
							     label_for(reader, network->name))
		: by == IMPORT_BY_ANNOTATION ? " and name it in k8s.v1.cni.cncf.io/networks"
					     : ", with the attachment that --attachments prints");
}

void import_policy_attachment(struct import *import, const struct import_network *network,
			      struct json *list)
{
	const struct import_pool *pool = import_find_pool(import, network->pool);
	struct reader *reader = &import->reader;
	struct json *object, *metadata;

	if (!pool || match_of(import, network) != IMPORT_THROUGH_MULTUS)
		return;
	object = json_add_object(list, NULL);
	json_add_text(object, "apiVersion", "k8s.cni.cncf.io/v1");
	json_add_text(object, "kind", "NetworkAttachmentDefinition");
	metadata = json_add_object(object, "metadata");
	json_add_text(metadata, "name", network->name);
	json_add_text(metadata, "namespace", network->namespace);
	if (network->resource && pool->tool != TOOL_NONE)
		json_add_text(json_add_object(metadata, "annotations"), RESOURCE_ANNOTATION,
			      reader_format(reader, "%s/%s", pool->prefix, pool->name));
	/* Both names have been checked, and need no escapes. */
	json_add_text(
		json_add_object(object, "spec"), "config",
		reader_format(
			reader,
			"{\"cniVersion\": \"1.0.0\", \"name\": \"%s\", \"type\": \"vfplug\", \"policy\": \"%s\",\n\"capabilities\": {\"mac\": true, \"ips\": true, \"infinibandGUID\": true, \"CNIDeviceInfoFile\": true}}",
			network->name, json_get_text(network->policy, "name")));
}
