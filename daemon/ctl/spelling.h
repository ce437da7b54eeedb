/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stddef.h>

struct error;

/* Finds what a mistyped word was meant to be. Start with `typed` alone. Text is borrowed. */
struct ctl_spelling {
	const char *typed;
	const char *nearest; /* NULL: nothing is near */
	size_t distance;
};

void ctl_spelling_consider(struct ctl_spelling *spelling, const char *word);
/* Sets "unknown KIND 'typed'; did you mean ...?" and returns -EINVAL. */
int ctl_spelling_refuse(const struct ctl_spelling *spelling, const char *kind, struct error *error);
