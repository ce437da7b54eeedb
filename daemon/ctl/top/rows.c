/* SPDX-License-Identifier: Apache-2.0 */
#include "ctl/top/rows.h"

#include <errno.h>

#include "base/array.h"
#include "base/text.h"

/* Two origins that see the same traffic still differ, since they are read at different times. */
#define BYPASS_FACTOR 2

static void rate_add(struct rate *sum, bool known, double value)
{
	sum->known |= known;
	sum->value += known ? value : 0;
}

static double bytes_of(const struct rate *traffic)
{
	return traffic[QUANTITY_RECEIVE_BYTES].value + traffic[QUANTITY_TRANSMIT_BYTES].value;
}

static double packets_of(const struct rate *traffic)
{
	return traffic[QUANTITY_RECEIVE_PACKETS].value + traffic[QUANTITY_TRANSMIT_PACKETS].value;
}

static bool is_known(const struct rate *traffic)
{
	for (size_t i = 0; i < TRAFFIC_COUNT; i++)
		if (traffic[i].known)
			return true;
	return false;
}

/* eBPF sees an RDMA pod's ARP, so "more than nothing" would hide the traffic that matters. */
static bool sees_more(const struct rate *traffic, const struct rate *other)
{
	if (!is_known(other))
		return true;
	if (traffic[QUANTITY_RECEIVE_BYTES].known || traffic[QUANTITY_TRANSMIT_BYTES].known)
		return bytes_of(traffic) > BYPASS_FACTOR * bytes_of(other);
	return packets_of(traffic) > BYPASS_FACTOR * packets_of(other);
}

/* The origins overlap, so one of them stands for the interface. Returns where the next begins. */
static const struct counter *add_interface(struct row *row, const struct counter *first,
					   const struct counter *end)
{
	struct rate seen[ORIGIN_COUNT][TRAFFIC_COUNT] = { 0 };
	enum origin best = ORIGIN_EBPF;
	const struct counter *at;

	for (at = first; at < end && counter_same_interface(at, first); at++)
		if (at->quantity < TRAFFIC_COUNT)
			rate_add(&seen[at->origin][at->quantity], at->has_rate, at->rate);
	for (enum origin origin = ORIGIN_HARDWARE; origin < ORIGIN_COUNT; origin++)
		if (sees_more(seen[origin], seen[best]))
			best = origin;
	for (size_t i = 0; i < TRAFFIC_COUNT; i++)
		rate_add(&row->traffic[i], seen[best][i].known, seen[best][i].value);
	if (is_known(seen[best]))
		row->origins |= 1U << best;
	return at;
}

static int compare_reasons(const void *first, const void *second)
{
	const struct counter *a = first, *b = second;

	return strcmp(a->reason, b->reason);
}

static int add_drops(struct row *row, const struct counter *end)
{
	CLEANUP(pointer_free)
	struct counter *drops = calloc((size_t)(end - row->first), sizeof(*drops));
	double sum = 0, highest = 0;
	size_t count = 0;

	if (!drops)
		return -ENOMEM;
	for (const struct counter *at = row->first; at < end; at++)
		if (at->quantity == QUANTITY_DROPS && at->has_rate)
			drops[count++] = *at;
	qsort(drops, count, sizeof(*drops), compare_reasons);
	for (size_t i = 0; i < count; i++) {
		if (i > 0 && !text_equal(drops[i].reason, drops[i - 1].reason))
			sum = 0;
		sum += drops[i].rate;
		rate_add(&row->drops, true, drops[i].rate);
		if (sum > highest) {
			highest = sum;
			row->top_reason = drops[i].reason;
		}
	}
	return 0;
}

static int descending(double a, double b)
{
	return (a < b) - (a > b);
}

/* Ties keep the order of the names, so that idle rows stand still. */
static int compare_rows(const void *first, const void *second)
{
	const struct row *a = first, *b = second;
	int r = descending(bytes_of(a->traffic), bytes_of(b->traffic));

	if (r == 0)
		r = descending(packets_of(a->traffic), packets_of(b->traffic));
	if (r == 0)
		r = descending(a->drops.value, b->drops.value);
	return r != 0 ? r : (a->first > b->first) - (a->first < b->first);
}

int rows_of_reading(const struct reading *reading, struct rows *rows)
{
	const struct counter *at = reading->counters, *end;

	if (reading->count == 0)
		return 0;
	for (end = at + reading->count; at < end;) {
		struct row *row = ARRAY_ADD(rows->items, rows->count);

		if (!row)
			return -ENOMEM;
		row->first = at;
		do
			at = add_interface(row, at, end);
		while (!rows->per_interface && at < end && counter_same_pod(at, row->first));
		if (add_drops(row, at) < 0)
			return -ENOMEM;
	}
	qsort(rows->items, rows->count, sizeof(*rows->items), compare_rows);
	return 0;
}

void rows_clear(struct rows *rows)
{
	pointer_free(&rows->items);
	rows->count = 0;
}
