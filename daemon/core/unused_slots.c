/* SPDX-License-Identifier: Apache-2.0 */
#include "core/unused_slots.h"

#include <stdlib.h>

#include "base/json.h"
#include "core/allocator.h"
#include "core/state.h"

int unused_slots_list(const struct core *core, struct unused_slots *unused)
{
	int r = 0;

	unused->known = !LIST_EMPTY(&core->allocators);
	for (const struct allocator *each = LIST_FIRST(&core->allocators); r == 0 && each;
	     each = LIST_NEXT(each, link))
		r = each->list_unused(each->userdata, unused);
	return r;
}

void unused_slots_clear(struct unused_slots *unused)
{
	free(unused->items);
	*unused = (struct unused_slots){ 0 };
}

size_t unused_slots_in_pool(const struct unused_slots *unused, const struct pool *pool)
{
	size_t count = 0;

	for (size_t i = 0; i < unused->count; i++)
		if (unused->items[i].pool == pool)
			count += unused->items[i].count;
	return count;
}

void unused_slots_to_json(const struct unused_slots *unused, struct json *status)
{
	struct json *rows = unused->known ? json_add_array(status, "unused_slots") : NULL;

	for (size_t i = 0; i < unused->count; i++) {
		struct json *row = json_add_object(rows, NULL);

		json_add_text(row, "pod", unused->items[i].pod);
		json_add_text(row, "pool", unused->items[i].pool->name);
		json_add_u64(row, "slots", unused->items[i].count);
	}
}
