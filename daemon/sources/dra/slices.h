/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "api/api.h"
#include "sources/dra/ledger.h"

/* What the scheduler may allocate, as ResourceSlices. Each is a pool of its own to Kubernetes, so
 * that no change takes more than one write. */

extern const struct api_resource api_slices;

struct slices {
	const struct config *config;
	const struct ledger *ledger;
	const char *node;
	const char *root; /* above /sys; "" but in tests */
	enum dra_shape shape;
};

/* Calls back with each slice's pool, "NODE/POOL/PF", and its array of devices, which is borrowed
 * and never empty. An error from that is returned. */
int slices_each(const struct slices *slices,
		int (*each)(void *userdata, const char *pool, const struct json *devices),
		void *userdata);

/* Returned by value. */
struct slice_name {
	char text[2 * KUBE_NAME_SIZE];
};

struct slice_name slice_name(const char *pool);
/* The whole object. NULL, or incomplete, without memory. */
struct json *slice_new(const char *node, const char *pool, uint64_t generation,
		       const struct json *devices, struct json **ret_metadata);
