/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

/* Finds values by text in logarithmic time, so that a huge file cannot make loading quadratic.
 * Keys are copied and values borrowed. Start from zeroes. */
struct lookup {
	void *root;
};

/* Replaces the value of a key that is there. */
int lookup_set(struct lookup *lookup, const char *key, const void *value);
/* NULL if absent. */
const void *lookup_get(const struct lookup *lookup, const char *key);
void lookup_clear(struct lookup *lookup);
