/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "ctl/import/source.h"

#define NVIDIA_PREFIX "nvidia.com"

struct import;

enum selector {
	SELECT_PF_NAMES,
	SELECT_ROOT_DEVICES,
	SELECT_PCI_ADDRESSES,
	SELECT_VENDORS,
	SELECT_DEVICES,
	SELECT_PF_DEVICES,
	SELECT_DRIVERS,
	SELECT_LINK_TYPES,
	SELECT_IF_NAMES,
	SELECT_MAC_ADDRESSES,
	SELECT_COUNT,
};

enum import_tool {
	TOOL_PLUGIN, /* either device plugin */
	TOOL_OPERATOR,
	TOOL_NONE, /* it was no resource: a network names its device */
};

enum import_mode {
	MODE_OPEN, /* the device plugin took VFs and whole NICs alike */
	MODE_VFS,
	MODE_WHOLE,
	MODE_SHARED,
};

/* One object of selectors, with what its resource says. Texts belong to the reader. */
struct import_pool {
	struct source_place origin;
	const char *object; /* its kind, namespace and name. NULL: it is in none */
	const char *name;
	const char *prefix; /* NULL: its tool's, until import_infer() */
	bool guessed; /* the prefix */
	enum import_tool tool;
	enum import_mode mode;
	const char *tool_namespace; /* may be NULL */
	struct json *nodes; /* its nodeSelector, or NULL */
	struct strv selectors[SELECT_COUNT];
	int64_t num_vfs; /* negative: not set, as for the next two */
	int64_t mtu;
	int64_t hca_max;
	int64_t priority; /* the lowest chooses first */
	size_t position;
	const char *share_link; /* once a network has chosen it */
	bool generated; /* by the operator, from its node policies */
	bool for_host_device; /* NVIDIA deploys the plugin for that */
	bool external; /* something else sets up its PFs */
	bool vfio;
	bool no_iommu;
	bool is_rdma;
	bool vhost_net;
	bool ignore_numa;

	bool left_out; /* it is written as a comment */
	bool merged; /* into an earlier one */
	bool shadowed; /* an earlier one may take some of its devices */
	bool has_policy;
	const char *part_of; /* the resource whose policy is to bring a share of this one too */
	bool narrowed; /* to the master of a network */
	struct strv former_links; /* its ifNames before that */
};

/* Valid until the next call. NULL after a failure. */
struct import_pool *import_pool_add(struct import *import, struct source_place origin,
				    const char *name, const char *prefix);
void import_pool_select(struct import *import, struct import_pool *pool, enum selector selector,
			const struct source_value *values);
void import_pool_select_text(struct import *import, struct import_pool *pool,
			     enum selector selector, const char *text);
void import_pool_leave_out(struct import *import, struct import_pool *pool,
			   struct source_place origin, const char *reason);
/* Leaves the pool out for each field of the map that was not taken: without one of its selectors,
 * it would take devices that it did not have. */
void import_pool_refuse_rest(struct import *import, struct import_pool *pool,
			     const struct source_value *selectors);
/* The first pool of that name that is in use, or else one that is commented out, or NULL. */
struct import_pool *import_find_pool(const struct import *import, const char *name);
bool import_pool_names_pfs(const struct import_pool *pool);
bool import_pool_is_live(const struct import_pool *pool);
/* Adds what a resource said of its devices, and a policy says here. True if any is on vfio-pci. */
bool import_pool_set_interface(struct import *import, const struct import_pool *first,
			       struct json *interface);
/* All but its nodeSelector. */
void import_pool_write(const struct import_pool *pool, struct json *object);
void import_pool_clear(struct import_pool *pool);
