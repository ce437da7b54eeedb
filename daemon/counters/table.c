/* SPDX-License-Identifier: Apache-2.0 */
#include "counters/table.h"

#include "base/array.h"
#include "base/text.h"

static bool is_at(const struct table *table, size_t i, const char *key)
{
	return i < table->count && text_equal(table->items[i].key, key);
}

static size_t position_of(struct table *table, const char *key)
{
	size_t position;

	if (is_at(table, table->next, key))
		return table->next++;
	position = ARRAY_LOWER_BOUND(table->count, i, strcmp(table->items[i].key, key) < 0);
	table->next = position + is_at(table, position, key);
	return position;
}

void *table_find(struct table *table, const char *key)
{
	const size_t i = position_of(table, key);

	return is_at(table, i, key) ? table->items[i].value : NULL;
}

void *table_need(struct table *table, const char *key, size_t size)
{
	const size_t i = position_of(table, key);

	if (!is_at(table, i, key)) {
		CLEANUP(pointer_free) void *value = calloc(1, size);

		if (!value || !ARRAY_INSERT(table->items, table->count, i))
			return NULL;
		TEXT_COPY(table->items[i].key, key);
		table->items[i].value = TAKE_PTR(value);
	}
	table->items[i].needed = true;
	return table->items[i].value;
}

void table_sweep(struct table *table, bool (*drop)(void *userdata, const char *key, void *value),
		 void *userdata)
{
	for (size_t i = table->count; i-- > 0;) {
		struct table_entry *entry = &table->items[i];

		if (entry->needed) {
			entry->needed = false;
		} else if (drop(userdata, entry->key, entry->value)) {
			free(entry->value);
			ARRAY_REMOVE(table->items, table->count, i);
		}
	}
	if (!table->count)
		pointer_free(&table->items);
}
