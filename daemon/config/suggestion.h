/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stddef.h>

/* Finds the known word that was most likely meant. Start with only `typed` set. */
struct suggestion {
	const char *typed;
	const char *best;
	size_t distance;
};

struct suggestion_text {
	char text[128];
};

/* The word is borrowed. */
void suggestion_consider(struct suggestion *suggestion, const char *word);
/* Reads ` (did you mean "word"?)`, or is empty if nothing was near. */
struct suggestion_text suggestion_text(const struct suggestion *suggestion);
