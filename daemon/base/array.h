/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <errno.h>
#include <stddef.h>

/* Adds one zeroed element to a malloc'ed array and returns it, or NULL without memory. The
 * capacity follows from the count, so an array must only ever grow through this. */
#define ARRAY_ADD(items, count) ((typeof(items))array_add(&(items), &(count), sizeof(*(items))))
/* The same with a value. Evaluates to 0 or -ENOMEM. */
#define ARRAY_APPEND(items, count, ...)                             \
	({                                                          \
		typeof(items) array_slot = ARRAY_ADD(items, count); \
		if (array_slot)                                     \
			*array_slot = __VA_ARGS__;                  \
		array_slot ? 0 : -ENOMEM;                           \
	})
#define ARRAY_REMOVE(items, count, index) array_remove(items, &(count), sizeof(*(items)), index)

void *array_add(void *address, size_t *count, size_t size);
void array_remove(void *items, size_t *count, size_t size, size_t index);
