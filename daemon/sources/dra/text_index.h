/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "base/array.h"

/* The positions in some array that have a text, which is borrowed. Start from zeroes, add all, and
 * sort. */
struct text_index {
	struct text_entry {
		const char *text;
		size_t position;
	} * items;
	size_t count;
};

DEFINE_LIST_CLEAR(text_index)

int text_index_add(struct text_index *index, const char *text, size_t position);
void text_index_sort(struct text_index *index);
/* The entry with that text after this one, or with NULL the first. NULL if there is none. */
const struct text_entry *text_index_next(const struct text_index *index, const char *text,
					 const struct text_entry *entry);

/* In the order of their positions. */
#define FOR_EACH_INDEXED(entry, index, text)                                                 \
	for (const struct text_entry *(entry) = text_index_next(index, text, NULL); (entry); \
	     (entry) = text_index_next(index, text, entry))
