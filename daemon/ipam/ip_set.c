/* SPDX-License-Identifier: Apache-2.0 */
#include "ipam/ip_set.h"

#include <string.h>

struct ip ip_plus(const struct ip *ip, uint64_t offset)
{
	struct ip sum = *ip;

	for (size_t i = ip_size(ip); offset > 0 && i-- > 0;) {
		const unsigned byte = sum.bytes[i] + (unsigned)(offset & 0xff);

		sum.bytes[i] = (uint8_t)byte;
		offset = (offset >> 8) + (byte >> 8);
	}
	return sum;
}

uint64_t ip_distance(const struct ip *first, const struct ip *last)
{
	uint64_t distance = 0;

	for (size_t i = 0; i < ip_size(first); i++) {
		if (distance >> 56)
			return UINT64_MAX;
		distance = (distance << 8) + last->bytes[i] - first->bytes[i];
	}
	return distance;
}

static unsigned position_of(const struct ip *ip)
{
	return ip->bytes[ip_size(ip) - 1] % CHUNK_SIZE;
}

struct chunk chunk_of_ip(const struct ip *ip)
{
	struct chunk chunk = { *ip, UINT64_C(1) << position_of(ip) };

	chunk.base.bytes[ip_size(ip) - 1] -= position_of(ip);
	return chunk;
}

uint64_t chunk_bits_between(unsigned first, unsigned last)
{
	return (UINT64_MAX << first) & (UINT64_MAX >> (CHUNK_SIZE - 1 - last));
}

struct chunk chunk_of_block(const struct prefix *block)
{
	const unsigned size = 1U << (8 * ip_size(&block->ip) - block->length);
	const unsigned first = position_of(&block->ip);

	return (struct chunk){ chunk_of_ip(&block->ip).base,
			       chunk_bits_between(first, first + size - 1) };
}

struct ip chunk_first(const struct ip *base, uint64_t bits)
{
	return ip_plus(base, (uint64_t)__builtin_ctzll(bits));
}

struct prefix block_at(const struct ip *first, unsigned size)
{
	return (struct prefix){ *first, (uint8_t)(8 * ip_size(first) - __builtin_ctz(size)) };
}

bool block_is_valid(const struct prefix *block)
{
	const struct prefix network = prefix_network(block);

	return block->length >= block_at(&block->ip, CHUNK_SIZE).length &&
	       ip_equal(&network.ip, &block->ip);
}

int block_order(const struct prefix *a, const struct prefix *b)
{
	return ip_order(&a->ip, &b->ip) ?: a->length - b->length;
}

size_t ip_set_find(const struct ip_set *set, const struct ip *base)
{
	return ARRAY_LOWER_BOUND(set->count, i, ip_order(&set->items[i].base, base) < 0);
}

int ip_set_add(struct ip_set *set, struct chunk chunk)
{
	const size_t index = ip_set_find(set, &chunk.base);

	if (index == set->count || !ip_equal(&set->items[index].base, &chunk.base)) {
		if (!ARRAY_INSERT(set->items, set->count, index))
			return -ENOMEM;
		set->items[index].base = chunk.base;
	}
	set->items[index].bits |= chunk.bits;
	return 0;
}

uint64_t ip_set_bits(const struct ip_set *set, const struct ip *base)
{
	const size_t index = ip_set_find(set, base);

	return index < set->count && ip_equal(&set->items[index].base, base)
		       ? set->items[index].bits
		       : 0;
}

uint64_t ip_set_common(const struct ip_set *set, struct chunk chunk)
{
	return ip_set_bits(set, &chunk.base) & chunk.bits;
}
