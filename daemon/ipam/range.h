/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "ipam/ip_set.h"

/* The addresses from which an interface gets one: an entry of `ranges`, less what is excluded. */

#define RANGE_SIZE_MAX (UINT64_C(1) << 32)
#define RANGE_NAME_SIZE 200

struct span {
	struct ip first;
	struct ip last;
};

/* Start from zeroes. */
struct range {
	struct span *spans; /* in the order of use; no two overlap */
	size_t span_count;
	uint64_t size;
	char name[RANGE_NAME_SIZE];
};

struct span span_of_prefix(const struct prefix *prefix);
bool spans_overlap(const struct span *a, const struct span *b);

/* Adds what the holes leave of the span, up to RANGE_SIZE_MAX addresses in all. */
int range_add(struct range *range, struct span span, const struct span *holes, size_t hole_count);
int range_copy(const struct range *range, struct range *ret);
void range_clear(struct range *range);
bool range_equal(const struct range *a, const struct range *b);

/* Those of the chunk's bits that the range has. */
uint64_t range_common(const struct range *range, struct chunk chunk);
/* How many addresses of the set it has. */
uint64_t range_count_in(const struct range *range, const struct ip_set *set);
/* Its address at that position, which is below its size, and those after it in the same chunk and
 * span. */
struct chunk range_chunk_from(const struct range *range, uint64_t position);
