/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stddef.h>

/* Adds one zeroed element to a malloc'ed array and returns it, or NULL without memory. The
 * capacity follows from the count, so an array must only ever grow through this. */
#define ARRAY_ADD(items, count) ((typeof(items))array_add(&(items), &(count), sizeof(*(items))))
#define ARRAY_REMOVE(items, count, index) array_remove(items, &(count), sizeof(*(items)), index)

void *array_add(void *address, size_t *count, size_t size);
void array_remove(void *items, size_t *count, size_t size, size_t index);
