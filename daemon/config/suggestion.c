/* SPDX-License-Identifier: Apache-2.0 */
#include "config/suggestion.h"

#include <ctype.h>
#include <sys/param.h>

#include "base/text.h"

#define WORD_MAX 64

/* Lower case, without '_' and '-', and cut to WORD_MAX. */
static size_t fold(const char *word, char *folded)
{
	size_t length = 0;

	for (; *word && length < WORD_MAX; word++)
		if (*word != '_' && *word != '-')
			folded[length++] = (char)tolower((unsigned char)*word);
	return length;
}

/* Insertions, deletions, replacements and swaps of neighbours. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
	size_t cost[WORD_MAX + 1][WORD_MAX + 1] = { 0 };

	for (size_t i = 0; i <= a_length; i++)
		for (size_t j = 0; j <= b_length; j++) {
			size_t best = i + j;

			if (i > 0 && j > 0) {
				best = MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
				best = MIN(best, cost[i - 1][j - 1] + (a[i - 1] != b[j - 1]));
			}
			if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
				best = MIN(best, cost[i - 2][j - 2] + 1);
			cost[i][j] = best;
		}
	return cost[a_length][b_length];
}

void suggestion_consider(struct suggestion *suggestion, const char *word)
{
	char typed[WORD_MAX] = "", known[WORD_MAX] = "";
	const size_t typed_length = fold(suggestion->typed, typed),
		     known_length = fold(word, known);
	const size_t shorter = MIN(typed_length, known_length);
	const size_t distance = edit_distance(typed, typed_length, known, known_length);
	/* As "labels" is of "matchLabels". */
	const bool is_part = shorter >= 4 && distance == MAX(typed_length, known_length) - shorter;

	if (!is_part && distance > MAX(typed_length, known_length) / 3)
		return;
	if (!suggestion->best || distance < suggestion->distance) {
		suggestion->best = word;
		suggestion->distance = distance;
	}
}

struct suggestion_text suggestion_text(const struct suggestion *suggestion)
{
	struct suggestion_text out = { "" };

	if (suggestion->best)
		TEXT_FORMAT(out.text, " (did you mean \"%s\"?)", suggestion->best);
	return out;
}
