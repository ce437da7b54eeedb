/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stddef.h>

struct events;
struct lease;
struct source_context;

/* Makes Events of what has changed for each pod since it last looked. The caller fills in what is
 * borrowed, and zeroes the rest. */
struct news {
	const struct source_context *context;
	struct events *events; /* NULL: it only takes note */
	struct told_pod *pods;
	size_t pod_count;
};

void news_advance(struct news *news);
void news_note_release(struct news *news, const struct lease *lease);
void news_clear(struct news *news);
