/* SPDX-License-Identifier: Apache-2.0 */
#include "sources/deviceplugin/units.h"

#include <inttypes.h>

#include "base/array.h"
#include "base/text.h"

struct unit_id unit_id(struct unit unit)
{
	struct unit_id id;

	if (unit.zone == ZONE_ANY)
		TEXT_FORMAT(id.text, "any-%" PRIu32, unit.index);
	else
		TEXT_FORMAT(id.text, "numa%" PRIu32 "-%" PRIu32, unit.zone, unit.index);
	return id;
}

bool unit_parse(const char *id, struct unit *ret)
{
	const char *node = text_after(id, "numa"), *dash = strchr(id, '-');
	struct unit unit = { .zone = node ? (uint32_t)strtoul(node, NULL, 10) : ZONE_ANY };
	uint64_t index;

	if (!dash || unit.zone > ZONE_ANY || text_to_u64(dash + 1, 10, UINT32_MAX, &index) < 0)
		return false;
	unit.index = (uint32_t)index;
	if (!text_equal(unit_id(unit).text, id))
		return false;
	*ret = unit;
	return true;
}

int unit_compare(const void *left, const void *right)
{
	const struct unit *a = left, *b = right;

	if (a->zone != b->zone)
		return a->zone < b->zone ? -1 : 1;
	return (a->index > b->index) - (a->index < b->index);
}

void unit_list_sort(struct unit_list *list)
{
	size_t kept = 0;

	ARRAY_SORT(list->units, list->count, unit_compare);
	for (size_t i = 0; i < list->count; i++)
		if (kept == 0 || unit_compare(&list->units[i], &list->units[kept - 1]))
			list->units[kept++] = list->units[i];
	list->sorted = list->count = kept;
}

struct unit *unit_list_find(const struct unit_list *list, const struct unit *unit)
{
	return ARRAY_SEARCH(unit, list->units, list->sorted, unit_compare);
}

void unit_list_count_zones(const struct unit_list *list, uint64_t zones[ZONE_COUNT])
{
	for (size_t i = 0; i < list->count; i++)
		zones[list->units[i].zone]++;
}

void unit_list_clear(struct unit_list *list)
{
	free(list->resource);
	free(list->units);
}

struct unit_list *unit_lists_find(const struct unit_lists *lists, const char *resource)
{
	for (size_t i = 0; i < lists->count; i++)
		if (text_equal(lists->items[i].resource, resource))
			return &lists->items[i];
	return NULL;
}

struct unit_list *unit_lists_get(struct unit_lists *lists, const char *resource)
{
	struct unit_list *list = unit_lists_find(lists, resource);
	CLEANUP(pointer_free) char *name = list ? NULL : strdup(resource);

	if (name && (list = ARRAY_ADD(lists->items, lists->count)))
		list->resource = TAKE_PTR(name);
	return list;
}

int unit_lists_add(struct unit_lists *lists, const char *resource, struct unit unit)
{
	struct unit_list *list = unit_lists_get(lists, resource);

	return list ? ARRAY_APPEND(list->units, list->count, unit) : -ENOMEM;
}

void unit_lists_clear(struct unit_lists *lists)
{
	for (size_t i = 0; i < lists->count; i++)
		unit_list_clear(&lists->items[i]);
	free(lists->items);
	*lists = (struct unit_lists){ 0 };
}
