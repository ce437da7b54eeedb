/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "bytes.h"
#include "slice.h"

#define LISTING_NAME_SIZE 256

struct cause;

/* What an engine knows of a container and does not tell hooks. Start from zeroes. */
struct listing {
	struct bytes labels; /* a JSON object of strings on one line; empty: not known */
	char name[LISTING_NAME_SIZE]; /* empty: not known */
};

/* An absent value or null is no labels. A name that is no string, or too long, is left out. */
int listing_set(struct listing *listing, struct slice labels, struct slice name,
		struct cause *cause);
/* Absent while they are not known. */
struct slice listing_labels(const struct listing *listing);
void listing_clear(struct listing *listing);
