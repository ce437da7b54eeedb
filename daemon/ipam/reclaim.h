/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "ipam/blocks.h"

struct api;

/* Finds the Leases of deleted Nodes. In each round, a node asks for the holder that follows it by
 * name, and for the next while they are gone, so all are looked at for one request a node. A node
 * that is short of addresses asks for every holder. A Lease is abandoned once two answers, the
 * blocks' reclaim_usec apart, have said that its Node is gone, and it has not changed since the
 * first. Set the first three fields of a zeroed one. */
struct reclaim {
	struct api *api;
	void (*answered)(void *userdata);
	void *userdata;

	bool short_of_addresses; /* the next round asks for all */
	bool asks_all;
	char asked[BLOCK_HOLDER_SIZE]; /* last; empty between rounds */
	struct api_call *call;
	int result;
	uint64_t asked_usec;
	uint64_t heard_usec; /* when the last question that got an answer was sent */
	uint64_t due_usec; /* of the next round */
	struct missing_node *missing;
	size_t missing_count;
};

/* The view must be whole and current. */
void reclaim_advance(struct reclaim *reclaim, struct blocks *blocks, uint64_t now_usec);
/* Forgets all that it has heard. It can be used again. */
void reclaim_clear(struct reclaim *reclaim, struct blocks *blocks);
