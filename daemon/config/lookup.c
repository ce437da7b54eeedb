/* SPDX-License-Identifier: Apache-2.0 */
#include "config/lookup.h"

#include <errno.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

struct lookup_entry {
	const char *key;
	const void *value;
	char storage[];
};

static int compare(const void *a, const void *b)
{
	return strcmp(((const struct lookup_entry *)a)->key, ((const struct lookup_entry *)b)->key);
}

int lookup_set(struct lookup *lookup, const char *key, const void *value)
{
	const size_t size = strlen(key) + 1;
	struct lookup_entry *entry = malloc(sizeof(*entry) + size);
	struct lookup_entry **slot;

	if (!entry)
		return -ENOMEM;
	entry->key = memcpy(entry->storage, key, size);
	slot = tsearch(entry, &lookup->root, compare);
	if (!slot || *slot != entry)
		free(entry);
	if (!slot)
		return -ENOMEM;
	(*slot)->value = value;
	return 0;
}

const void *lookup_get(const struct lookup *lookup, const char *key)
{
	const struct lookup_entry wanted = { .key = key };
	struct lookup_entry *const *slot = tfind(&wanted, &lookup->root, compare);

	return slot ? (*slot)->value : NULL;
}

void lookup_clear(struct lookup *lookup)
{
	tdestroy(lookup->root, free);
	lookup->root = NULL;
}
