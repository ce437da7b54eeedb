/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* labels_set() is linear, so readers of outside input that use it stop here. */
#define LABELS_MAX 4096U

/* Owned keys and values in the order they were added: labels, annotations, sysctls, variables.
 * Start from zeroes. */
struct labels {
	struct label {
		char *key;
		char *value;
	} * items;
	size_t count;
};

/* Replaces the value of a key that is there. */
int labels_set(struct labels *labels, const char *key, const char *value);
/* For a key that is known not to be there. */
int labels_append(struct labels *labels, const char *key, const char *value);
int labels_set_all(struct labels *labels, const struct labels *source);
/* Into empty labels, in linear time. */
int labels_copy(struct labels *labels, const struct labels *source);
/* NULL if absent. */
const char *labels_get(const struct labels *labels, const char *key);
/* Their order does not count. */
bool labels_equal(const struct labels *a, const struct labels *b);
void labels_remove(struct labels *labels, const char *key);
void labels_clear(struct labels *labels);
