/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "ipam/blocks.h"
#include "ipam/space_owner.h"

/* One address space of the built-in IPAM, on the loop: no address in it is given twice, whatever
 * the network, pool or range. With the API client on, it keeps the node's blocks. Without, the node
 * has every range to itself, unless it has shared the space before. Nothing here blocks. */
struct space;

int space_new(const struct space_owner *owner, const char *name, struct space **ret);
void space_free(struct space **pointer);
const char *space_name(const struct space *space);

/* What the node has and wants. The sets are taken, and the demands are borrowed for the call. */
struct space_needs {
	struct ip_set used;
	struct ip_set requested;
	struct demand *demands;
	size_t demand_count;
	uint64_t reclaim_usec; /* 0: as before */
};

/* Claims and gives back. Call it after any change of the needs, and when woken. */
void space_advance(struct space *space, struct space_needs *needs);
/* After a reload: notices that the operator has removed its file. */
void space_reconsider(struct space *space);
/* If the node has and wants nothing in it, removes its file and returns true. */
bool space_retire(struct space *space);
