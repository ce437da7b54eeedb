/* SPDX-License-Identifier: Apache-2.0 */
#include "ipam/block_plan.h"

#include <sys/param.h>

/* Blocks shrink as the range fills, so that late nodes get some too. */
#define BLOCKS_LEFT_MIN 256U

uint64_t block_plan_unclaimed(const struct blocks *blocks, const struct range *range)
{
	return range->size - range_count_in(range, &blocks->claimed);
}

static unsigned spare_in(const struct blocks *blocks, const struct block *block,
			 const struct range *range, bool with_claimed)
{
	if (block->state == BLOCK_HELD ||
	    (with_claimed && block->state == BLOCK_CLAIMED &&
	     !ip_set_common(&blocks->foreign, chunk_of_block(&block->prefix))))
		return chunk_count(blocks_free_bits(blocks, block, range));
	return 0;
}

uint64_t block_plan_spare(const struct blocks *blocks, const struct range *range, bool with_claimed)
{
	uint64_t count = 0;

	for (size_t i = 0; i < blocks->own_count; i++)
		count += spare_in(blocks, &blocks->own[i], range, with_claimed);
	return count;
}

static bool is_due(struct blocks *blocks, uint64_t due_usec, uint64_t now_usec)
{
	if (due_usec > now_usec && (!blocks->due_usec || due_usec < blocks->due_usec))
		blocks->due_usec = due_usec;
	return due_usec <= now_usec;
}

static unsigned block_size_for(const struct demand *demand, uint64_t unclaimed)
{
	unsigned size = CHUNK_SIZE;

	while (size > 1 && size > unclaimed / BLOCKS_LEFT_MIN)
		size /= 2;
	return demand->block_size ?: size;
}

static uint64_t spare_for(const struct demand *demand, uint64_t unclaimed)
{
	return demand->spare_is_automatic
		       ? MIN(demand->spare, 2 * block_size_for(demand, unclaimed))
		       : demand->spare;
}

/* From a random place, so that nodes seldom want the same. It lies wholly in the range: an excluded
 * address stays free for whichever node's pod asks for it. */
static bool find_unclaimed(struct blocks *blocks, const struct range *range, unsigned size,
			   struct prefix *ret)
{
	const uint64_t start = blocks_random(blocks, range->size);

	for (uint64_t passed = 0; passed < range->size + CHUNK_SIZE;) {
		const struct chunk chunk = range_chunk_from(range, (start + passed) % range->size);
		const uint64_t open = chunk.bits & ~ip_set_bits(&blocks->claimed, &chunk.base);

		for (unsigned first = 0; open && first < CHUNK_SIZE; first += size) {
			const uint64_t bits = chunk_bits_between(first, first + size - 1);

			if ((open & bits) == bits) {
				const struct ip ip = ip_plus(&chunk.base, first);

				*ret = block_at(&ip, size);
				return true;
			}
		}
		passed += chunk_count(chunk.bits);
	}
	return false;
}

/* Spares are claimed while a quarter of the range is unclaimed, and given back below an eighth. */
static int claim_for(struct blocks *blocks, const struct demand *demand, uint64_t now_usec)
{
	const struct range *range = &demand->range;
	uint64_t have = block_plan_spare(blocks, range, true);
	uint64_t unclaimed = block_plan_unclaimed(blocks, range);

	while (unclaimed > 0) {
		unsigned size = block_size_for(demand, unclaimed);
		struct prefix prefix;

		if (have >= demand->waiting &&
		    (have >= demand->waiting + spare_for(demand, unclaimed) ||
		     unclaimed < size + range->size / 4 ||
		     !is_due(blocks, demand->calm_until_usec, now_usec)))
			break;
		if (!is_due(blocks, blocks->no_claims_until_usec, now_usec))
			break;
		while (!find_unclaimed(blocks, range, size, &prefix)) {
			size /= 2;
			if (size == 0)
				return 0;
		}
		if (blocks_add(blocks, (struct block){ .prefix = prefix }) < 0)
			return -ENOMEM;
		have += size;
		unclaimed -= size;
	}
	return 0;
}

/* An address in use is claimed even inside another node's block, which then passes over it. */
static int claim_each(struct blocks *blocks, const struct ip_set *set, bool in_use)
{
	for (size_t i = 0; i < set->count; i++)
		for (uint64_t bits = set->items[i].bits; bits; bits &= bits - 1) {
			const struct ip ip = chunk_first(&set->items[i].base, bits);
			const struct block block = { block_at(&ip, 1), .exact = true };
			const struct block_lease *lease;

			if (blocks_covering(blocks, &ip))
				continue;
			lease = in_use ? blocks_lease(blocks, &block.prefix)
				       : blocks_foreign_lease(blocks, &ip);
			if (!lease && blocks_add(blocks, block) < 0)
				return -ENOMEM;
		}
	return 0;
}

static bool is_kept_for(struct blocks *blocks, const struct block *block, struct demand *demand,
			uint64_t now_usec)
{
	const struct range *range = &demand->range;
	const uint64_t idle_usec = blocks->reclaim_usec / 2;
	const unsigned own = spare_in(blocks, block, range, true);
	const uint64_t unclaimed = demand->unclaimed;
	const uint64_t others =
		(block->state == BLOCK_HELD ? demand->held_spare : demand->coming_spare) - own;

	if (own == 0)
		return false;
	if (others < demand->waiting)
		return true;
	if (unclaimed * 8 >= range->size)
		return others < demand->waiting + spare_for(demand, unclaimed) ||
		       !is_due(blocks, block->empty_usec + idle_usec, now_usec);
	/* Or all nodes would claim their spares again at once. */
	demand->calm_until_usec = now_usec + idle_usec + blocks_random(blocks, idle_usec + 1);
	return false;
}

static void give_back_if_idle(struct blocks *blocks, struct block *block, struct demand *demands,
			      size_t count, uint64_t now_usec)
{
	const struct chunk chunk = chunk_of_block(&block->prefix);

	/* While something answers for an address, no other node need try it. */
	if (block->state == BLOCK_LEAVING || ip_set_common(&blocks->used, chunk) ||
	    ip_set_common(&blocks->requested, chunk) ||
	    (!block->exact && ip_set_common(&blocks->avoided, chunk))) {
		block->empty_usec = 0;
		return;
	}
	if (!block->empty_usec)
		block->empty_usec = now_usec;
	for (size_t i = 0; i < count; i++)
		if (is_kept_for(blocks, block, &demands[i], now_usec))
			return;
	for (size_t i = 0; i < count; i++) {
		demands[i].held_spare -= spare_in(blocks, block, &demands[i].range, false);
		demands[i].coming_spare -= spare_in(blocks, block, &demands[i].range, true);
	}
	blocks->generation += block->state == BLOCK_HELD;
	block->state = BLOCK_LEAVING;
}

int block_plan(struct blocks *blocks, struct demand *demands, size_t count, uint64_t now_usec)
{
	int r;

	blocks->due_usec = 0;
	for (size_t i = 0; i < count; i++) {
		demands[i].held_spare = block_plan_spare(blocks, &demands[i].range, false);
		demands[i].coming_spare = block_plan_spare(blocks, &demands[i].range, true);
		demands[i].unclaimed = block_plan_unclaimed(blocks, &demands[i].range);
	}
	for (size_t i = 0; i < blocks->own_count; i++)
		give_back_if_idle(blocks, &blocks->own[i], demands, count, now_usec);
	if (blocks->node_absent)
		return 0;
	r = claim_each(blocks, &blocks->used, true);
	if (r == 0 && blocks->requested.count > 0 &&
	    is_due(blocks, blocks->no_claims_until_usec, now_usec))
		r = claim_each(blocks, &blocks->requested, false);
	for (size_t i = 0; r == 0 && i < count; i++)
		r = claim_for(blocks, &demands[i], now_usec);
	return r;
}
