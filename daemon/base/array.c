/* SPDX-License-Identifier: Apache-2.0 */
#include "base/array.h"

#include <string.h>

void *array_insert(void *address, size_t *count, size_t size, size_t index)
{
	char **items = address;
	const size_t n = *count;

	if ((n & (n - 1)) == 0) {
		char *grown = reallocarray(*items, n ? n * 2 : 1, size);

		if (!grown)
			return NULL;
		*items = grown;
	}
	*count = n + 1;
	memmove(*items + (index + 1) * size, *items + index * size, (n - index) * size);
	return memset(*items + index * size, 0, size);
}

void array_remove(void *items, size_t *count, size_t size, size_t index)
{
	char *gap = (char *)items + index * size;

	--*count;
	memmove(gap, gap + size, (*count - index) * size);
}
