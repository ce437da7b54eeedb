/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "ctl/import/source.h"

struct import;

enum selector {
	SELECT_PF_NAMES,
	SELECT_ROOT_DEVICES,
	SELECT_PCI_ADDRESSES,
	SELECT_VENDORS,
	SELECT_DEVICES,
	SELECT_DRIVERS,
	SELECT_LINK_TYPES,
	SELECT_IF_NAMES,
	SELECT_COUNT,
};

/* One object of selectors, with what its resource says. Texts belong to the reader. */
struct import_pool {
	struct source_place origin;
	const char *name;
	const char *prefix;
	const char *nodes; /* equal for pools that are meant for the same nodes */
	struct strv selectors[SELECT_COUNT];
	int64_t num_vfs; /* negative: not set, as for the next two */
	int64_t mtu;
	int64_t hca_max;
	int64_t priority; /* the lowest chooses first */
	size_t position;
	bool shared;
	bool vfio;
	bool is_rdma;
	bool vhost_net;
	bool ignore_numa;

	bool left_out; /* it is written as a comment */
	bool merged; /* into an earlier one */
	bool has_policy;
};

/* Valid until the next call. NULL after a failure. */
struct import_pool *import_pool_add(struct import *import, struct source_place origin,
				    const char *name, const char *prefix);
void import_pool_select(struct import *import, struct import_pool *pool, enum selector selector,
			const struct source_value *values);
void import_pool_leave_out(struct import *import, struct import_pool *pool,
			   struct source_place origin, const char *reason);
/* Leaves the pool out for each field of the map that was not taken: without one of its selectors,
 * it would take devices that it did not have. */
void import_pool_refuse_rest(struct import *import, struct import_pool *pool,
			     const struct source_value *selectors);
bool import_pool_names_pfs(const struct import_pool *pool);
void import_pool_write(const struct import_pool *pool, struct json *object);
void import_pool_clear(struct import_pool *pool);
