/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "base/array.h"
#include "base/net.h"

/* Sets of addresses. A chunk is 64 aligned addresses, and no block is larger, so two blocks overlap
 * just when they have a bit of one chunk in common. */

#define CHUNK_SIZE 64U

struct chunk {
	struct ip base;
	uint64_t bits;
};

/* Sorted. Start from zeroes. */
struct ip_set {
	struct chunk *items;
	size_t count;
};

DEFINE_LIST_CLEAR(ip_set)

/* It wraps at the end of the family. */
struct ip ip_plus(const struct ip *ip, uint64_t offset);
/* `last` less `first`, or UINT64_MAX if that is more. */
uint64_t ip_distance(const struct ip *first, const struct ip *last);

struct chunk chunk_of_ip(const struct ip *ip);
/* The block must be aligned, and no larger than a chunk. */
struct chunk chunk_of_block(const struct prefix *block);
/* The lowest of these bits, which must not be 0. */
struct ip chunk_first(const struct ip *base, uint64_t bits);
/* The bits from one position to another, with both. */
uint64_t chunk_bits_between(unsigned first, unsigned last);

static inline unsigned chunk_count(uint64_t bits)
{
	return (unsigned)__builtin_popcountll(bits);
}

/* The block of that many addresses, a power of two, that begins there. */
struct prefix block_at(const struct ip *first, unsigned size);
bool block_is_valid(const struct prefix *block);
int block_order(const struct prefix *a, const struct prefix *b);

int ip_set_add(struct ip_set *set, struct chunk chunk);
/* The index of the first chunk that is not before that one. */
size_t ip_set_find(const struct ip_set *set, const struct ip *base);
uint64_t ip_set_bits(const struct ip_set *set, const struct ip *base);
/* Those of the chunk's bits that the set has. */
uint64_t ip_set_common(const struct ip_set *set, struct chunk chunk);
