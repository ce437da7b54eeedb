/* SPDX-License-Identifier: Apache-2.0 */
#include "counters/counts.h"

#include <ctype.h>

#include "base/json.h"
#include "base/text.h"

/* Readings mostly keep their order, so the search starts where the name should be. */
static struct count *find_from(const struct counts *counts, const char *name, size_t start)
{
	for (size_t i = 0; i < counts->count; i++) {
		struct count *item = &counts->items[(start + i) % counts->count];

		if (text_equal(item->name, name))
			return item;
	}
	return NULL;
}

int counts_add(struct counts *counts, const char *name, uint64_t value)
{
	struct count count = { .last = value, .total = value, .current = true };

	TEXT_COPY(count.name, name);
	for (char *c = count.name; *c; c++)
		if (!isalnum((unsigned char)*c))
			*c = '_';
	if (!count.name[0] || counts->count >= COUNTS_MAX || find_from(counts, count.name, 0))
		return 0;
	return ARRAY_APPEND(counts->items, counts->count, count);
}

static void advance(struct count *item, uint64_t value)
{
	/* One that has fallen was reset, or has wrapped, and has counted at least this since. */
	const uint64_t step = value >= item->last ? value - item->last : value;

	if (__builtin_add_overflow(item->total, step, &item->total))
		item->total = UINT64_MAX;
	item->last = value;
	item->current = true;
}

int counts_accumulate(struct counts *totals, const struct counts *reading)
{
	const bool anew = reading->epoch != totals->epoch;
	bool changed = anew;

	totals->epoch = reading->epoch;
	for (size_t i = 0; i < totals->count; i++) {
		totals->items[i].current = false;
		if (anew)
			totals->items[i].last = 0;
	}
	for (size_t i = 0; i < reading->count; i++) {
		struct count read = reading->items[i];
		struct count *item = find_from(totals, read.name, i);

		changed |= !item || item->last != read.last;
		read.total = 0;
		if (item)
			advance(item, read.last);
		else if (totals->count < COUNTS_MAX &&
			 ARRAY_APPEND(totals->items, totals->count, read) < 0)
			return -ENOMEM;
	}
	return changed;
}

const struct count *counts_find(const struct counts *counts, const char *name)
{
	const struct count *item = find_from(counts, name, 0);

	return item && item->current ? item : NULL;
}

void counts_to_json(const struct counts *counts, struct json *object)
{
	struct json *counters;

	json_add_u64(object, "epoch", counts->epoch);
	counters = json_add_array(object, "counters");
	for (size_t i = 0; i < counts->count; i++) {
		struct json *counter = json_add_object(counters, NULL);

		json_add_text(counter, "name", counts->items[i].name);
		json_add_u64(counter, "last", counts->items[i].last);
		json_add_u64(counter, "total", counts->items[i].total);
	}
}

int counts_from_json(const struct json *object, struct counts *counts)
{
	const struct json *counters = json_get(object, "counters");

	if (json_get_u32(object, "epoch", &counts->epoch) < 0 || !json_is_array(counters) ||
	    json_length(counters) > COUNTS_MAX)
		return -EINVAL;
	for (size_t i = 0; i < json_length(counters); i++) {
		const struct json *counter = json_at(counters, i);
		struct count *item = ARRAY_ADD(counts->items, counts->count);

		if (!item)
			return -ENOMEM;
		if (JSON_GET_CHARS(counter, "name", item->name) < 0 ||
		    json_get_u64(counter, "last", &item->last) < 0 ||
		    json_get_u64(counter, "total", &item->total) < 0)
			return -EINVAL;
	}
	return 0;
}
