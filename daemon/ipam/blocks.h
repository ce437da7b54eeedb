/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "ipam/range.h"

/* Which blocks of one address space this node has, and what it should do about them. It makes no
 * system calls: it is told the Leases and the time, and says what to write.
 *
 * A block is used only once the watch has shown its Lease, as this node last wrote it, while no
 * other node's overlaps it. The watch shows one history to all nodes, so of two overlapping claims
 * the later one sees the earlier, whatever their sizes. No reply to a write counts for anything. */

#define BLOCK_HOLDER_SIZE 254
#define BLOCK_UID_SIZE 64

enum block_state {
	BLOCK_CLAIMED, /* not confirmed, so nothing is handed out from it */
	BLOCK_HELD,
	BLOCK_LEAVING,
};

struct block {
	struct prefix prefix;
	enum block_state state;
	uint64_t stamp; /* random; tells the latest write from one that was thought lost */
	bool exact; /* for one address that was not chosen here; it is never kept as a spare */
	uint64_t probed; /* the bits of its chunk that nobody else has answered for */
	uint64_t empty_usec; /* since when; 0: it is not empty */
};

/* The Lease of a block, whoever holds it. */
struct block_lease {
	struct prefix prefix;
	char *holder;
	bool own;
	uint64_t stamp;
	char uid[BLOCK_UID_SIZE];
	char version[32];
	uint64_t changed_usec; /* when that version was first seen */
	bool listed;
	bool abandoned; /* its Node is gone, so it is to be taken over */
};

/* What this node wants of one range. */
struct demand {
	struct range range;
	uint32_t block_size; /* 0: by what is unclaimed */
	uint32_t spare;
	bool spare_is_automatic; /* and so at most two blocks' worth */
	uint32_t waiting; /* attaches */
	uint64_t calm_until_usec; /* no spares are claimed before; the blocks set it */

	/* Counted once for each plan, since a node may have a thousand empty blocks. */
	uint64_t held_spare, coming_spare, unclaimed;
};

/* Start from zeroes, and set `random`. */
struct blocks {
	/* Given. */
	struct ip_set used; /* on this node */
	struct ip_set requested; /* by attaches that wait */
	struct ip_set avoided; /* something else has them */
	uint64_t reclaim_usec;
	bool node_absent;
	unsigned short random[3];

	/* Both sorted. */
	struct block *own;
	size_t own_count;
	struct block_lease *leases;
	size_t lease_count;

	/* Follow from those. */
	struct ip_set foreign; /* what other nodes have Leases for */
	struct ip_set claimed; /* and what this one has or is claiming */
	uint64_t generation; /* counts the changes of which blocks are held */
	uint64_t no_claims_until_usec;
	uint64_t due_usec; /* when to plan again; 0: after a change only */
};

void blocks_clear(struct blocks *blocks);
/* From 0 up to but without the limit. */
uint64_t blocks_random(struct blocks *blocks, uint64_t limit);

/* The view. It takes the holder from the Lease that it is given. */
int blocks_put_lease(struct blocks *blocks, struct block_lease *lease, uint64_t now_usec);
void blocks_delete_lease(struct blocks *blocks, const struct prefix *prefix);
void blocks_begin_list(struct blocks *blocks);
void blocks_end_list(struct blocks *blocks);
const struct block_lease *blocks_lease(const struct blocks *blocks, const struct prefix *prefix);
/* Another node's that has the address, or NULL. */
const struct block_lease *blocks_foreign_lease(const struct blocks *blocks, const struct ip *ip);

/* Adds one of this node's, unless it is there. */
int blocks_add(struct blocks *blocks, struct block block);
/* One of this node's that is not leaving and has the address, a held one if possible; or NULL. */
struct block *blocks_covering(const struct blocks *blocks, const struct ip *ip);
/* The Node has gone or come back: each block is to be confirmed anew. */
void blocks_doubt(struct blocks *blocks);
/* Those of the block's addresses in the range that could be handed out if it were held. */
uint64_t blocks_free_bits(const struct blocks *blocks, const struct block *block,
			  const struct range *range);

/* Brings this node's blocks in line with the view, which must be whole and current. */
int blocks_observe(struct blocks *blocks, uint64_t now_usec);

enum block_verb {
	BLOCK_NO_WRITE,
	BLOCK_CREATE,
	BLOCK_UPDATE,
	BLOCK_DELETE,
};

/* What the block's Lease needs. Delete only what the stored file no longer has. */
enum block_verb blocks_write_for(const struct blocks *blocks, const struct block *block);
