/* SPDX-License-Identifier: Apache-2.0 */
#include "ipam/range.h"

#include <string.h>
#include <sys/param.h>

struct span span_of_prefix(const struct prefix *prefix)
{
	struct span span = { prefix_network(prefix).ip, prefix->ip };

	for (size_t bit = prefix->length; bit < 8 * ip_size(&span.last); bit++)
		span.last.bytes[bit / 8] |= 0x80 >> bit % 8;
	return span;
}

bool spans_overlap(const struct span *a, const struct span *b)
{
	return ip_order(&a->first, &b->last) <= 0 && ip_order(&b->first, &a->last) <= 0;
}

static int append(struct range *range, const struct ip *first, uint64_t count)
{
	count = MIN(count, RANGE_SIZE_MAX - range->size);
	if (count == 0)
		return 0;
	range->size += count;
	return ARRAY_APPEND(range->spans, range->span_count,
			    (struct span){ *first, ip_plus(first, count - 1) });
}

int range_add(struct range *range, struct span span, const struct span *holes, size_t hole_count)
{
	for (;;) {
		const struct span *next = NULL;

		for (size_t i = 0; i < hole_count; i++)
			if (spans_overlap(&holes[i], &span) &&
			    (!next || ip_order(&holes[i].first, &next->first) < 0))
				next = &holes[i];
		if (!next)
			return append(range, &span.first,
				      MIN(ip_distance(&span.first, &span.last), RANGE_SIZE_MAX) +
					      1);
		if (ip_order(&span.first, &next->first) < 0 &&
		    append(range, &span.first, ip_distance(&span.first, &next->first)) < 0)
			return -ENOMEM;
		if (ip_order(&next->last, &span.last) >= 0)
			return 0;
		span.first = ip_plus(&next->last, 1);
	}
}

int range_copy(const struct range *range, struct range *ret)
{
	CLEANUP(range_clear) struct range copy = { .size = range->size };

	memcpy(copy.name, range->name, sizeof(copy.name));
	for (size_t i = 0; i < range->span_count; i++)
		if (ARRAY_APPEND(copy.spans, copy.span_count, range->spans[i]) < 0)
			return -ENOMEM;
	*ret = TAKE_STRUCT(copy);
	return 0;
}

void range_clear(struct range *range)
{
	free(range->spans);
	*range = (struct range){ 0 };
}

bool range_equal(const struct range *a, const struct range *b)
{
	bool equal = a->span_count == b->span_count;

	for (size_t i = 0; equal && i < a->span_count; i++)
		equal = ip_equal(&a->spans[i].first, &b->spans[i].first) &&
			ip_equal(&a->spans[i].last, &b->spans[i].last);
	return equal;
}

static uint64_t span_bits(const struct span *span, const struct ip *base)
{
	const struct span whole = { *base, ip_plus(base, CHUNK_SIZE - 1) };

	if (!spans_overlap(span, &whole))
		return 0;
	return chunk_bits_between(
		ip_order(&span->first, base) > 0 ? (unsigned)ip_distance(base, &span->first) : 0,
		(unsigned)MIN(ip_distance(base, &span->last), CHUNK_SIZE - 1));
}

uint64_t range_common(const struct range *range, struct chunk chunk)
{
	uint64_t bits = 0;

	for (size_t i = 0; i < range->span_count; i++)
		bits |= span_bits(&range->spans[i], &chunk.base);
	return bits & chunk.bits;
}

uint64_t range_count_in(const struct range *range, const struct ip_set *set)
{
	uint64_t count = 0;

	for (size_t i = 0; i < range->span_count; i++) {
		const struct span *span = &range->spans[i];
		const struct chunk first = chunk_of_ip(&span->first);

		for (size_t j = ip_set_find(set, &first.base);
		     j < set->count && ip_order(&set->items[j].base, &span->last) <= 0; j++)
			count += chunk_count(span_bits(span, &set->items[j].base) &
					     set->items[j].bits);
	}
	return count;
}

struct chunk range_chunk_from(const struct range *range, uint64_t position)
{
	const struct span *span = range->spans;
	struct span rest;
	struct chunk chunk;

	for (; position > ip_distance(&span->first, &span->last); span++)
		position -= ip_distance(&span->first, &span->last) + 1;
	rest = (struct span){ ip_plus(&span->first, position), span->last };
	chunk = chunk_of_ip(&rest.first);
	chunk.bits = span_bits(&rest, &chunk.base);
	return chunk;
}
