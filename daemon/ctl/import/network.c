/* SPDX-License-Identifier: Apache-2.0 */
#include "ctl/import/network.h"

#include <ctype.h>

#include "base/array.h"
#include "base/json.h"
#include "base/text.h"
#include "config/node.h"
#include "ctl/import/cni.h"
#include "ctl/import/import.h"
#include "ctl/import/pool.h"

#define NETWORKS_MAX 4096U
#define LABEL_NAME_MAX 63
#define OBJECT_NAME_MAX 253
#define LOWER_AND_DIGITS "abcdefghijklmnopqrstuvwxyz0123456789"
#define RESOURCE_ANNOTATION "k8s.v1.cni.cncf.io/resourceName"

void import_network_add(struct import *import, enum network_kind kind,
			const struct source_value *metadata, const struct source_value *spec)
{
	struct import_network *network;

	if (import->network_count == NETWORKS_MAX) {
		source_fail(spec, "too many networks; the limit is %u", NETWORKS_MAX);
		return;
	}
	network = ARRAY_ADD(import->networks, import->network_count);
	if (reader_has_memory(&import->reader, network))
		*network = (struct import_network){ .kind = kind,
						    .metadata = *metadata,
						    .spec = *spec };
}

const char *import_label(struct reader *reader, const char *name)
{
	if (strlen(name) <= LABEL_NAME_MAX)
		return reader_format(reader, "network.vfplug.io/%s", name);
	return reader_format(reader, "network.vfplug.io/%.*s-%08x", LABEL_NAME_MAX - 9, name,
			     text_hash(TEXT_HASH_START, name));
}

struct json *import_policy_write(struct json *policy, const char *name, const char *namespace,
				 const char *label, const char *pool)
{
	struct json *match, *interface;

	json_add_text(policy, "name", name);
	match = json_add_object(policy, "match");
	json_add_text(json_add_array(match, "namespaces"), NULL, namespace);
	json_add_text(json_add_object(match, "matchLabels"), label, "true");
	interface = json_add_object(json_add_array(policy, "interfaces"), NULL);
	json_add_text(interface, "pool", pool);
	return interface;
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

static void read_identity(struct import_network *network)
{
	const char *target = network->kind == NETWORK_OF_OPERATOR
				     ? source_take_text(&network->spec, "networkNamespace")
				     : NULL;

	network->name = source_need_text(&network->metadata, "name");
	network->namespace = target ? target : source_take_text(&network->metadata, "namespace");
	if (!network->namespace) {
		network->namespace = "default";
		source_note(&network->metadata,
			    "there is no namespace, so the policy is for \"default\"");
	}
	check_name(&network->metadata, "name", network->name, LOWER_AND_DIGITS "-.",
		   OBJECT_NAME_MAX);
	check_name(target ? &network->spec : &network->metadata, "namespace", network->namespace,
		   LOWER_AND_DIGITS "-", LABEL_NAME_MAX);
}

static void leave_out(struct import_network *network, const char *reason)
{
	network->left_out = true;
	source_note(&network->spec, "the policy for %s is commented out: %s", QUOTED(network->name),
		    reason);
}

/* `resource` is NAME from the operator, and PREFIX/NAME from Multus. Returns NAME. */
static const char *find_pool(struct import *import, struct import_network *network,
			     const char *resource)
{
	struct reader *reader = &import->reader;
	const char *slash = strchr(resource, '/');
	const char *name = slash ? slash + 1 : resource;
	const char *other_prefix = NULL;

	for (size_t i = 0; i < import->pool_count; i++) {
		struct import_pool *pool = &import->pools[i];
		const char *rest;

		if (pool->merged || pool->shared || !text_equal(pool->name, name))
			continue;
		rest = text_after(resource, pool->prefix);
		if (slash && rest != slash) {
			other_prefix = pool->prefix;
			continue;
		}
		network->pool = pool;
		pool->has_policy = true;
		if (!pool->left_out)
			return name;
	}
	if (network->pool)
		leave_out(network, "so is its pool");
	else if (other_prefix)
		leave_out(
			network,
			reader_format(
				reader,
				"it names %s, but that pool's prefix is %s; see --resource-prefix",
				QUOTED(resource), QUOTED(other_prefix)));
	else
		leave_out(network, reader_format(reader, "no file defines the SR-IOV resource %s",
						 QUOTED(resource)));
	return name;
}

/* The operator makes a NetworkAttachmentDefinition of each SriovNetwork, so a dump has both. */
static bool is_repeated(struct import *import, const struct import_network *network)
{
	for (const struct import_network *first = import->networks; first < network; first++)
		if (first->policy && text_equal(first->name, network->name) &&
		    text_equal(first->namespace, network->namespace)) {
			source_note(&network->spec, "not carried over: %s defines this network too",
				    reader_place(&import->reader, first->spec.origin));
			return true;
		}
	return false;
}

void import_network_convert(struct import *import, struct import_network *network)
{
	struct reader *reader = &import->reader;
	struct source_value config = { .reader = reader };
	const char *resource, *problem;
	struct json *interface;

	if (network->kind == NETWORK_OF_MULTUS) {
		config = source_take(&network->spec, "config");
		config = source_open(&config, false);
		if (!import_cni_is_sriov(&config))
			return;
	}
	read_identity(network);
	if (reader->result < 0 || is_repeated(import, network))
		return;
	if (network->kind == NETWORK_OF_MULTUS) {
		struct source_value annotations = source_take(&network->metadata, "annotations");

		resource = source_take_text(&annotations, RESOURCE_ANNOTATION);
	} else {
		resource = source_need_text(&network->spec, "resourceName");
	}
	if (!resource)
		leave_out(network,
			  "without the annotation " RESOURCE_ANNOTATION ", it has no pool");

	network->label = import_label(reader, network->name);
	network->policy = json_new_object();
	interface = import_policy_write(
		network->policy, reader_format(reader, "%s.%s", network->namespace, network->name),
		network->namespace, network->label,
		resource ? find_pool(import, network, resource) : "POOL");
	problem = network->kind == NETWORK_OF_MULTUS
			  ? import_cni_config(network->pool, network->name, &config, interface)
			  : import_cni_of_operator(network->pool, network->name, &network->spec,
						   interface);
	if (problem)
		leave_out(network, problem);
	source_leave_rest(&network->spec, NO_SUCH_SETTING);
	reader_has_memory(reader, json_is_complete(network->policy));
}
