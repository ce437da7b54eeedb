/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stddef.h>

#include "base/cleanup.h"

struct strv;

/* Adds a line to a trace that may be NULL. Without memory the line is lost, not the decision. */
void trace_add(struct strv *trace, const char *format, ...) PRINTF(2, 3);

#define LISTING_SIZE 320

/* A list in a message: its first few items, and how many there are. Start from zeroes. */
struct listing {
	char text[LISTING_SIZE];
	size_t shown;
	size_t count;
};

struct listing_text {
	char text[LISTING_SIZE + 32];
};

void listing_add(struct listing *listing, const char *format, ...) PRINTF(2, 3);
/* "a, b, c and 12 more". */
struct listing_text listing_text(const struct listing *listing);
