/* SPDX-License-Identifier: Apache-2.0 */
#include "ctl/spelling.h"

#include <ctype.h>
#include <string.h>

#include "base/error.h"

#define WORD_MAX 32
#define DISTANCE_MAX 2
#define PREFIX_MIN 3

static size_t smaller(size_t a, size_t b)
{
	return a < b ? a : b;
}

/* Insertions, deletions and replacements, whatever the case of `typed`. */
static size_t edit_distance(const char *typed, const char *word)
{
	const size_t length = strnlen(word, WORD_MAX);
	size_t row[WORD_MAX + 1];

	for (size_t j = 0; j <= WORD_MAX; j++)
		row[j] = j;
	for (; *typed; typed++) {
		size_t diagonal = row[0]++;

		for (size_t j = 1; j <= length; j++) {
			const size_t replaced =
				diagonal + (tolower((unsigned char)*typed) != word[j - 1]);

			diagonal = row[j];
			row[j] = smaller(replaced, smaller(row[j], row[j - 1]) + 1);
		}
	}
	return row[length];
}

void ctl_spelling_consider(struct ctl_spelling *spelling, const char *word)
{
	const char *typed = spelling->typed;
	size_t distance = edit_distance(typed, word);

	if (strlen(typed) >= PREFIX_MIN + strspn(typed, "-") &&
	    strncmp(word, typed, strlen(typed)) == 0)
		distance = smaller(distance, DISTANCE_MAX);
	if (distance <= DISTANCE_MAX && (!spelling->nearest || distance < spelling->distance)) {
		spelling->nearest = word;
		spelling->distance = distance;
	}
}

int ctl_spelling_refuse(const struct ctl_spelling *spelling, const char *kind, struct error *error)
{
	if (!spelling->nearest)
		return error_set(error, -EINVAL, "unknown %s '%s'", kind, spelling->typed);
	return error_set(error, -EINVAL, "unknown %s '%s'; did you mean '%s'?", kind,
			 spelling->typed, spelling->nearest);
}
