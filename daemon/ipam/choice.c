/* SPDX-License-Identifier: Apache-2.0 */
#include "ipam/choice.h"

#include <string.h>

static void add_freed(struct freed *freed, const struct ip *ip)
{
	size_t i = 0;

	while (i < freed->count && !ip_equal(&freed->items[i], ip))
		i++;
	if (i == FREED_MAX)
		i = 0;
	if (i < freed->count)
		memmove(&freed->items[i], &freed->items[i + 1],
			(--freed->count - i) * sizeof(*freed->items));
	freed->items[freed->count++] = *ip;
}

void freed_note(struct freed *freed, const struct ip_set *before, const struct ip_set *after)
{
	for (size_t i = 0; i < before->count; i++) {
		const struct chunk *chunk = &before->items[i];

		for (uint64_t bits = chunk->bits & ~ip_set_bits(after, &chunk->base); bits;
		     bits &= bits - 1) {
			const struct ip ip = chunk_first(&chunk->base, bits);

			add_freed(freed, &ip);
		}
	}
}

/* Gives the chunk's best address, and returns its rank: 0 if it is not known to have been used. */
static size_t best_of(const struct freed *freed, struct chunk chunk, struct ip *ret)
{
	size_t oldest = 0;

	for (size_t i = freed->count; i-- > 0;) {
		const struct chunk one = chunk_of_ip(&freed->items[i]);

		if ((one.bits & chunk.bits) && ip_equal(&one.base, &chunk.base)) {
			chunk.bits &= ~one.bits;
			oldest = i;
		}
	}
	*ret = chunk.bits ? chunk_first(&chunk.base, chunk.bits) : freed->items[oldest];
	return chunk.bits ? 0 : oldest + 1;
}

bool choice_in_range(const struct blocks *blocks, const struct freed *freed,
		     const struct range *range, struct ip *ret)
{
	size_t best = SIZE_MAX;

	for (uint64_t position = 0; best > 0 && position < range->size;) {
		struct chunk chunk = range_chunk_from(range, position);
		struct ip ip;
		size_t rank;

		position += chunk_count(chunk.bits);
		chunk.bits &= ~(ip_set_bits(&blocks->used, &chunk.base) |
				ip_set_bits(&blocks->requested, &chunk.base) |
				ip_set_bits(&blocks->avoided, &chunk.base));
		if (!chunk.bits)
			continue;
		rank = best_of(freed, chunk, &ip);
		if (rank < best) {
			best = rank;
			*ret = ip;
		}
	}
	return best != SIZE_MAX;
}

const struct block *choice_in_blocks(const struct blocks *blocks, const struct freed *freed,
				     const struct range *range, struct ip *ret)
{
	const struct block *found = NULL;
	size_t best = SIZE_MAX;

	for (size_t i = 0; i < blocks->own_count; i++) {
		const struct block *block = &blocks->own[i];
		struct chunk chunk = chunk_of_block(&block->prefix);
		const size_t room = CHUNK_SIZE - chunk_count(ip_set_common(&blocks->used, chunk));
		struct ip ip;
		size_t rank;

		chunk.bits =
			block->state == BLOCK_HELD ? blocks_free_bits(blocks, block, range) : 0;
		if (!chunk.bits)
			continue;
		rank = room * (FREED_MAX + 1) + best_of(freed, chunk, &ip);
		if (rank < best) {
			best = rank;
			found = block;
			*ret = ip;
		}
	}
	return found;
}
