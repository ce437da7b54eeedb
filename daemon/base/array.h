/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <errno.h>

#include "base/cleanup.h"

/* Adds one zeroed element to a malloc'ed array and returns it, or NULL without memory. The
 * capacity follows from the count, so an array must only ever grow through this. */
#define ARRAY_INSERT(items, count, index) \
	((typeof(items))array_insert(&(items), &(count), sizeof(*(items)), index))
#define ARRAY_ADD(items, count) ARRAY_INSERT(items, count, count)
/* Adds a value at the end. Evaluates to 0 or -ENOMEM. */
#define ARRAY_APPEND(items, count, ...)                             \
	({                                                          \
		typeof(items) array_slot = ARRAY_ADD(items, count); \
		if (array_slot)                                     \
			*array_slot = __VA_ARGS__;                  \
		array_slot ? 0 : -ENOMEM;                           \
	})
#define ARRAY_REMOVE(items, count, index) array_remove(items, &(count), sizeof(*(items)), index)
/* Unlike qsort(), it takes the NULL of an empty array. */
#define ARRAY_SORT(items, count, compare) \
	((count) ? qsort(items, count, sizeof(*(items)), compare) : (void)0)
/* Unlike bsearch(), likewise. */
#define ARRAY_SEARCH(key, items, count, compare) \
	((count) ? bsearch(key, items, count, sizeof(*(items)), compare) : NULL)
/* The first index of a sorted array for which `is_before`, an expression in `index`, is false. */
#define ARRAY_LOWER_BOUND(count, index, is_before)                   \
	({                                                           \
		size_t low = 0, high = (count);                      \
		while (low < high) {                                 \
			const size_t index = low + (high - low) / 2; \
			if (is_before)                               \
				low = (index) + 1;                   \
			else                                         \
				high = index;                        \
		}                                                    \
		low;                                                 \
	})

/* Defines NAME_clear() for a struct NAME that owns nothing but its array of `items`. */
#define DEFINE_LIST_CLEAR(name)                            \
	static inline void name##_clear(struct name *list) \
	{                                                  \
		free(list->items);                         \
		*list = (struct name){ 0 };                \
	}

void *array_insert(void *address, size_t *count, size_t size, size_t index);
void array_remove(void *items, size_t *count, size_t size, size_t index);
