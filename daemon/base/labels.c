/* SPDX-License-Identifier: Apache-2.0 */
#include "base/labels.h"

#include "base/array.h"
#include "base/text.h"

static struct label *find(const struct labels *labels, const char *key)
{
	for (size_t i = 0; i < labels->count; i++)
		if (text_equal(labels->items[i].key, key))
			return &labels->items[i];
	return NULL;
}

int labels_append(struct labels *labels, const char *key, const char *value)
{
	CLEANUP(pointer_free) char *key_copy = strdup(key);
	CLEANUP(pointer_free) char *value_copy = strdup(value);
	struct label *label =
		key_copy && value_copy ? ARRAY_ADD(labels->items, labels->count) : NULL;

	if (!label)
		return -ENOMEM;
	label->key = TAKE_PTR(key_copy);
	label->value = TAKE_PTR(value_copy);
	return 0;
}

int labels_set(struct labels *labels, const char *key, const char *value)
{
	struct label *label = find(labels, key);

	return label ? text_replace(&label->value, value) : labels_append(labels, key, value);
}

int labels_copy(struct labels *labels, const struct labels *source)
{
	for (size_t i = 0; i < source->count; i++)
		if (labels_append(labels, source->items[i].key, source->items[i].value) < 0)
			return -ENOMEM;
	return 0;
}

int labels_set_all(struct labels *labels, const struct labels *source)
{
	for (size_t i = 0; i < source->count; i++)
		if (labels_set(labels, source->items[i].key, source->items[i].value) < 0)
			return -ENOMEM;
	return 0;
}

const char *labels_get(const struct labels *labels, const char *key)
{
	const struct label *label = find(labels, key);

	return label ? label->value : NULL;
}

bool labels_equal(const struct labels *a, const struct labels *b)
{
	/* Each search goes on from the last find, so labels in one order take linear time. */
	for (size_t i = 0, j = 0; a->count == b->count && i < a->count; i++) {
		for (size_t tried = 0; !text_equal(a->items[i].key, b->items[j].key);
		     j = (j + 1) % b->count)
			if (++tried == b->count)
				return false;
		if (!text_equal(a->items[i].value, b->items[j].value))
			return false;
	}
	return a->count == b->count;
}

void labels_remove(struct labels *labels, const char *key)
{
	struct label *label = find(labels, key);

	if (!label)
		return;
	free(label->key);
	free(label->value);
	ARRAY_REMOVE(labels->items, labels->count, (size_t)(label - labels->items));
}

void labels_clear(struct labels *labels)
{
	for (size_t i = 0; i < labels->count; i++) {
		free(labels->items[i].key);
		free(labels->items[i].value);
	}
	free(labels->items);
	*labels = (struct labels){ 0 };
}
