/* SPDX-License-Identifier: Apache-2.0 */
#include "counters/accumulator.h"

#include <ctype.h>
#include <errno.h>

#include "base/array.h"
#include "base/json.h"
#include "base/text.h"

int counts_add(struct counts *counts, const char *name, uint64_t value)
{
	struct count count = { .value = value };

	TEXT_COPY(count.name, name);
	for (char *c = count.name; *c; c++)
		if (!isalnum((unsigned char)*c))
			*c = '_';
	if (!count.name[0] || counts->count >= COUNTS_MAX)
		return 0;
	for (size_t i = 0; i < counts->count; i++)
		if (text_equal(counts->items[i].name, count.name))
			return 0;
	return ARRAY_APPEND(counts->items, counts->count, count);
}

void counts_clear(struct counts *counts)
{
	pointer_free(&counts->items);
	counts->count = 0;
}

/* Readings mostly keep their order, so the search starts where the name should be. */
static struct accumulator_item *find_from(const struct accumulator *accumulator, const char *name,
					  size_t start)
{
	for (size_t i = 0; i < accumulator->count; i++) {
		struct accumulator_item *item =
			&accumulator->items[(start + i) % accumulator->count];

		if (text_equal(item->name, name))
			return item;
	}
	return NULL;
}

static void advance(struct accumulator_item *item, uint64_t value)
{
	/* One that has fallen was reset, or has wrapped, and has counted at least this since. */
	const uint64_t step = value >= item->last ? value - item->last : value;

	if (__builtin_add_overflow(item->total, step, &item->total))
		item->total = UINT64_MAX;
	item->last = value;
}

int accumulator_take(struct accumulator *accumulator, uint32_t epoch, const struct counts *counts)
{
	const bool anew = epoch != accumulator->epoch;
	bool changed = anew;

	accumulator->epoch = epoch;
	for (size_t i = 0; i < accumulator->count; i++) {
		accumulator->items[i].current = false;
		if (anew)
			accumulator->items[i].last = 0;
	}
	for (size_t i = 0; i < counts->count; i++) {
		const struct count *count = &counts->items[i];
		struct accumulator_item *item = find_from(accumulator, count->name, i);

		changed |= !item || item->last != count->value;
		if (!item && accumulator->count >= COUNTS_MAX)
			continue;
		if (!item) {
			item = ARRAY_ADD(accumulator->items, accumulator->count);
			if (!item)
				return -ENOMEM;
			TEXT_COPY(item->name, count->name);
			item->last = count->value;
		}
		advance(item, count->value);
		item->current = true;
	}
	return changed;
}

const struct accumulator_item *accumulator_find(const struct accumulator *accumulator,
						const char *name)
{
	const struct accumulator_item *item = find_from(accumulator, name, 0);

	return item && item->current ? item : NULL;
}

void accumulator_to_json(const struct accumulator *accumulator, struct json *object)
{
	struct json *counters;

	json_add_u64(object, "epoch", accumulator->epoch);
	counters = json_add_array(object, "counters");
	for (size_t i = 0; i < accumulator->count; i++) {
		struct json *counter = json_add_object(counters, NULL);

		json_add_text(counter, "name", accumulator->items[i].name);
		json_add_u64(counter, "last", accumulator->items[i].last);
		json_add_u64(counter, "total", accumulator->items[i].total);
	}
}

int accumulator_from_json(const struct json *object, struct accumulator *accumulator)
{
	const struct json *counters = json_get(object, "counters");

	if (json_to_u32(json_get(object, "epoch"), &accumulator->epoch) < 0 ||
	    !json_is_array(counters) || json_length(counters) > COUNTS_MAX)
		return -EINVAL;
	for (size_t i = 0; i < json_length(counters); i++) {
		const struct json *counter = json_at(counters, i);
		struct accumulator_item *item = ARRAY_ADD(accumulator->items, accumulator->count);

		if (!item)
			return -ENOMEM;
		if (JSON_GET_CHARS(counter, "name", item->name) < 0 ||
		    json_to_u64(json_get(counter, "last"), UINT64_MAX, &item->last) < 0 ||
		    json_to_u64(json_get(counter, "total"), UINT64_MAX, &item->total) < 0)
			return -EINVAL;
	}
	return 0;
}

void accumulator_clear(struct accumulator *accumulator)
{
	free(accumulator->items);
	*accumulator = (struct accumulator){ 0 };
}
