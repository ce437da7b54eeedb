/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "ipam/blocks.h"

struct json;

/* A block as a Lease of the Kubernetes API. Its name says which block it is, so that cannot change.
 * It is never renewed, since an outage must free nothing; and it has no owner, since the garbage
 * collector would delete it with the Node, whose pods may still run. */

#define BLOCK_SPACE_LABEL "vfplug.io/space"

struct block_name {
	char text[128];
};

/* Such as default.192.0.2.16-28, or default.2001-db8-0-0-0-0-0-40-122. */
struct block_name block_lease_name(const char *space, const struct prefix *block);
/* -EINVAL: it is no block of the space. */
int block_lease_prefix(const struct json *object, const char *space, struct prefix *ret);
/* The holder is the caller's to free. One that nobody holds has an empty one. */
int block_lease_parse(const struct json *object, const char *space, const char *node,
		      struct block_lease *ret);

/* The body of a create or, with the Lease as it is, of an update. */
struct json *block_lease_body(const char *space, const char *node, const struct prefix *block,
			      uint64_t stamp, const struct block_lease *current);
struct json *block_lease_delete_options(const struct block_lease *current);
