/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stddef.h>

#include "base/buffer.h"

struct attachment;
struct core;

/* Appends the labels that every series of an attachment has. */
void identity_labels(const struct attachment *attachment, struct buffer *labels);

/* Every attached interface with those labels, for one scrape. Start from zeroes. */
struct roster {
	struct roster_entry {
		const struct attachment *attachment;
		struct buffer labels;
	} * items;
	size_t count;
};

int roster_fill(struct roster *roster, const struct core *core);
void roster_clear(struct roster *roster);
