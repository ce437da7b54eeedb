/* SPDX-License-Identifier: Apache-2.0 */
#include "ipam/blocks.h"

#include <sys/param.h>

#include "base/clock.h"
#include "base/text.h"

#define RESTORE_MAX_USEC (60 * USEC_PER_SEC)

void blocks_clear(struct blocks *blocks)
{
	blocks_begin_list(blocks);
	blocks_end_list(blocks);
	ip_set_clear(&blocks->used);
	ip_set_clear(&blocks->requested);
	ip_set_clear(&blocks->avoided);
	ip_set_clear(&blocks->foreign);
	ip_set_clear(&blocks->claimed);
	free(blocks->own);
	free(blocks->leases);
	*blocks = (struct blocks){ 0 };
}

uint64_t blocks_random(struct blocks *blocks, uint64_t limit)
{
	const uint64_t high = (uint64_t)nrand48(blocks->random);

	return (high << 31 | (uint64_t)nrand48(blocks->random)) % limit;
}

static size_t lease_index(const struct blocks *blocks, const struct prefix *prefix)
{
	return ARRAY_LOWER_BOUND(blocks->lease_count, i,
				 block_order(&blocks->leases[i].prefix, prefix) < 0);
}

const struct block_lease *blocks_lease(const struct blocks *blocks, const struct prefix *prefix)
{
	const size_t index = lease_index(blocks, prefix);

	return index < blocks->lease_count &&
			       block_order(&blocks->leases[index].prefix, prefix) == 0
		       ? &blocks->leases[index]
		       : NULL;
}

int blocks_put_lease(struct blocks *blocks, struct block_lease *lease, uint64_t now_usec)
{
	const size_t index = lease_index(blocks, &lease->prefix);
	struct block_lease *slot;

	if (!blocks_lease(blocks, &lease->prefix) &&
	    !ARRAY_INSERT(blocks->leases, blocks->lease_count, index))
		return -ENOMEM;
	slot = &blocks->leases[index];
	lease->changed_usec =
		text_equal(slot->version, lease->version) && text_equal(slot->uid, lease->uid)
			? slot->changed_usec
			: now_usec;
	lease->listed = true;
	free(slot->holder);
	*slot = TAKE_STRUCT(*lease);
	return 0;
}

static void remove_lease(struct blocks *blocks, size_t index)
{
	free(blocks->leases[index].holder);
	ARRAY_REMOVE(blocks->leases, blocks->lease_count, index);
}

void blocks_delete_lease(struct blocks *blocks, const struct prefix *prefix)
{
	if (blocks_lease(blocks, prefix))
		remove_lease(blocks, lease_index(blocks, prefix));
}

void blocks_begin_list(struct blocks *blocks)
{
	for (size_t i = 0; i < blocks->lease_count; i++)
		blocks->leases[i].listed = false;
}

void blocks_end_list(struct blocks *blocks)
{
	for (size_t i = blocks->lease_count; i-- > 0;)
		if (!blocks->leases[i].listed)
			remove_lease(blocks, i);
}

const struct block_lease *blocks_foreign_lease(const struct blocks *blocks, const struct ip *ip)
{
	const struct prefix start = { chunk_of_ip(ip).base, 0 };

	for (size_t i = lease_index(blocks, &start);
	     i < blocks->lease_count && ip_order(&blocks->leases[i].prefix.ip, ip) <= 0; i++)
		if (!blocks->leases[i].own && prefix_contains(&blocks->leases[i].prefix, ip))
			return &blocks->leases[i];
	return NULL;
}

static size_t own_index(const struct blocks *blocks, const struct prefix *prefix)
{
	return ARRAY_LOWER_BOUND(blocks->own_count, i,
				 block_order(&blocks->own[i].prefix, prefix) < 0);
}

int blocks_add(struct blocks *blocks, struct block block)
{
	const size_t index = own_index(blocks, &block.prefix);

	if (index < blocks->own_count &&
	    block_order(&blocks->own[index].prefix, &block.prefix) == 0)
		return 0;
	if (ip_set_add(&blocks->claimed, chunk_of_block(&block.prefix)) < 0 ||
	    !ARRAY_INSERT(blocks->own, blocks->own_count, index))
		return -ENOMEM;
	if (!block.stamp)
		block.stamp = 1 + blocks_random(blocks, INT64_MAX);
	blocks->own[index] = block;
	return 0;
}

struct block *blocks_covering(const struct blocks *blocks, const struct ip *ip)
{
	const struct prefix start = { chunk_of_ip(ip).base, 0 };
	struct block *found = NULL;

	for (size_t i = own_index(blocks, &start);
	     i < blocks->own_count && ip_order(&blocks->own[i].prefix.ip, ip) <= 0; i++) {
		struct block *block = &blocks->own[i];

		if (block->state != BLOCK_LEAVING && prefix_contains(&block->prefix, ip) &&
		    (!found || block->state == BLOCK_HELD))
			found = block;
	}
	return found;
}

static void claim_anew(struct blocks *blocks, struct block *block)
{
	blocks->generation += block->state == BLOCK_HELD;
	block->state = BLOCK_CLAIMED;
	block->stamp = 1 + blocks_random(blocks, INT64_MAX);
	block->probed = 0;
}

void blocks_doubt(struct blocks *blocks)
{
	for (size_t i = 0; i < blocks->own_count; i++)
		if (blocks->own[i].state != BLOCK_LEAVING)
			claim_anew(blocks, &blocks->own[i]);
}

uint64_t blocks_free_bits(const struct blocks *blocks, const struct block *block,
			  const struct range *range)
{
	const struct chunk chunk = chunk_of_block(&block->prefix);
	const uint64_t bits = block->exact ? 0 : range_common(range, chunk);

	return bits ? bits & ~(ip_set_bits(&blocks->used, &chunk.base) |
			       ip_set_bits(&blocks->requested, &chunk.base) |
			       ip_set_bits(&blocks->avoided, &chunk.base) |
			       ip_set_bits(&blocks->foreign, &chunk.base))
		    : 0;
}

/* Returns whether it is still this node's concern. */
static bool follow_lease(struct blocks *blocks, struct block *block, uint64_t now_usec)
{
	const struct block_lease *lease = blocks_lease(blocks, &block->prefix);
	const struct chunk chunk = chunk_of_block(&block->prefix);
	const bool used = ip_set_common(&blocks->used, chunk);
	const bool contested = ip_set_common(&blocks->foreign, chunk);
	const bool was_held = block->state == BLOCK_HELD;

	if (lease && !lease->own)
		return false;
	/* Other nodes may have lost theirs too, and get time to write them again. */
	if (!lease && was_held)
		blocks->no_claims_until_usec =
			now_usec + MIN(blocks->reclaim_usec / 10, RESTORE_MAX_USEC);
	if (!used && (contested || blocks->node_absent))
		block->state = BLOCK_LEAVING;
	if (block->state == BLOCK_LEAVING ? used
					  : was_held && (!lease || lease->stamp != block->stamp))
		claim_anew(blocks, block);
	if (block->state == BLOCK_CLAIMED && lease && lease->stamp == block->stamp && !contested &&
	    !blocks->node_absent)
		block->state = BLOCK_HELD;
	return lease || block->state != BLOCK_LEAVING;
}

int blocks_observe(struct blocks *blocks, uint64_t now_usec)
{
	int r = 0;

	blocks->foreign.count = blocks->claimed.count = 0;
	for (size_t i = 0; r == 0 && i < blocks->lease_count; i++) {
		const struct block_lease *lease = &blocks->leases[i];
		const struct chunk chunk = chunk_of_block(&lease->prefix);

		r = ip_set_add(&blocks->claimed, chunk);
		/* One that is not known here is left from a claim that was given up, or taken over.
		 */
		if (r == 0 && lease->own)
			r = blocks_add(blocks,
				       (struct block){ lease->prefix, BLOCK_LEAVING,
						       .exact = chunk_count(chunk.bits) == 1 });
		else if (r == 0)
			r = ip_set_add(&blocks->foreign, chunk);
	}
	for (size_t i = blocks->own_count; r == 0 && i-- > 0;) {
		struct block *block = &blocks->own[i];
		const bool was_held = block->state == BLOCK_HELD;
		const bool stays = follow_lease(blocks, block, now_usec);

		blocks->generation += was_held != (stays && block->state == BLOCK_HELD);
		if (stays)
			r = ip_set_add(&blocks->claimed, chunk_of_block(&block->prefix));
		else
			ARRAY_REMOVE(blocks->own, blocks->own_count, i);
	}
	return r;
}

enum block_verb blocks_write_for(const struct blocks *blocks, const struct block *block)
{
	const struct block_lease *lease = blocks_lease(blocks, &block->prefix);

	if (lease && !lease->own)
		return BLOCK_NO_WRITE;
	if (block->state == BLOCK_LEAVING)
		return lease ? BLOCK_DELETE : BLOCK_NO_WRITE;
	if (block->state == BLOCK_HELD || blocks->node_absent)
		return BLOCK_NO_WRITE;
	if (!lease)
		return BLOCK_CREATE;
	return lease->stamp == block->stamp ? BLOCK_NO_WRITE : BLOCK_UPDATE;
}
