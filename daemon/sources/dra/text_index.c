/* SPDX-License-Identifier: Apache-2.0 */
#include "sources/dra/text_index.h"

#include <string.h>

int text_index_add(struct text_index *index, const char *text, size_t position)
{
	return ARRAY_APPEND(index->items, index->count, (struct text_entry){ text, position });
}

static int compare(const void *left, const void *right)
{
	const struct text_entry *a = left, *b = right;

	return strcmp(a->text, b->text)
		       ?: (a->position > b->position) - (a->position < b->position);
}

void text_index_sort(struct text_index *index)
{
	ARRAY_SORT(index->items, index->count, compare);
}

const struct text_entry *text_index_next(const struct text_index *index, const char *text,
					 const struct text_entry *entry)
{
	const size_t next =
		entry ? (size_t)(entry - index->items) + 1
		      : ARRAY_LOWER_BOUND(index->count, i, strcmp(index->items[i].text, text) < 0);

	return next < index->count && strcmp(index->items[next].text, text) == 0
		       ? &index->items[next]
		       : NULL;
}
