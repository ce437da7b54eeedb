/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "ctl/import/source.h"

#define RESOURCE_ANNOTATION "k8s.v1.cni.cncf.io/resourceName"

struct import;
struct import_pool;

enum network_devices {
	DEVICES_VFS,
	DEVICES_ANY, /* a VF or a whole NIC, moved as it is */
	DEVICES_SHARED, /* a link above its master */
	DEVICES_BOND,
};

struct network_type {
	const char *plugin;
	const char *kind; /* of the object from which an operator makes such a network, or NULL */
	enum network_devices devices;
	bool of_nvidia;
};

/* A NetworkAttachmentDefinition, or an object that stands for one. */
struct import_network {
	const struct network_type *type;
	const char *name;
	const char *namespace;
	const char *cni_name; /* IPAM plugins file their leases under it */
	const char *resource; /* without its prefix. NULL: none */
	const char *prefix; /* NULL: any */
	bool is_cni; /* `settings` is a plugin's config, and not an object's spec */
	struct source_value object;
	struct source_value spec;
	struct source_value settings;
	struct source_value chain; /* the plugins after it, from `chain_start` on */
	size_t chain_start;

	/* From import_bind(). */
	const char *pool;
	const char *second_pool; /* of a bond */
	const char *problem; /* why the policy is written as a comment, or NULL */

	/* From import_policy_make() and import_bond(). */
	struct json *policy; /* NULL: nothing of it is kept */
	struct json *interface; /* the policy's */
	const struct import_network *bond; /* that has taken it as a leg */
};

/* False if that kind is no network. */
bool import_network_add(struct import *import, const char *kind, const struct source_value *object);
/* A CNI config that is in no object. */
void import_network_add_config(struct import *import, const struct source_value *config);
bool import_network_is(const struct import_network *network, const char *plugin);
