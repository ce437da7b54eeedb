/* SPDX-License-Identifier: Apache-2.0 */
#include "base/strv.h"

#include <fnmatch.h>

#include "base/array.h"
#include "base/text.h"

int strv_add(struct strv *strv, const char *text)
{
	CLEANUP(pointer_free) char *copy = strdup(text);
	char **slot = copy ? ARRAY_ADD(strv->items, strv->count) : NULL;

	if (!slot)
		return -ENOMEM;
	*slot = TAKE_PTR(copy);
	return 0;
}

int strv_add_all(struct strv *strv, const struct strv *source)
{
	for (size_t i = 0; i < source->count; i++)
		if (strv_add(strv, source->items[i]) < 0)
			return -ENOMEM;
	return 0;
}

bool strv_contains(const struct strv *strv, const char *text)
{
	for (size_t i = 0; i < strv->count; i++)
		if (text_equal(strv->items[i], text))
			return true;
	return false;
}

bool strv_matches(const struct strv *globs, const char *text)
{
	for (size_t i = 0; i < globs->count; i++)
		if (fnmatch(globs->items[i], text, 0) == 0)
			return true;
	return false;
}

void strv_remove(struct strv *strv, const char *text)
{
	for (size_t i = 0; i < strv->count; i++)
		if (text_equal(strv->items[i], text)) {
			free(strv->items[i]);
			ARRAY_REMOVE(strv->items, strv->count, i);
			return;
		}
}

static int compare(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

void strv_sort(struct strv *strv)
{
	ARRAY_SORT(strv->items, strv->count, compare);
}

void strv_clear(struct strv *strv)
{
	for (size_t i = 0; i < strv->count; i++)
		free(strv->items[i]);
	free(strv->items);
	*strv = (struct strv){ 0 };
}
