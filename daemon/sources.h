/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/source.h"

/* The table of sources, and those of them that are running. */

#define SOURCES_MAX 16

/* Ends in NULL. */
extern const struct source_type *const source_types[];

/* Start from zeroes. */
struct sources {
	void *running[SOURCES_MAX];
};

void sources_init(void);
/* Starts the early ones, or the others. With `old`, only those whose path has changed. */
int sources_start(struct sources *sources, const struct source_context *context,
		  const struct config *old, const struct config *config, bool early,
		  struct error *error);
/* After a reload: stops those whose path has changed, and takes over `started`. */
void sources_replace(struct sources *sources, struct sources *started, const struct config *old,
		     const struct config *config);
void sources_rescan(const struct sources *sources, const struct config *config);
/* Stops those that can stop at once. Returns whether the others owe no answer. */
bool sources_drain(struct sources *sources);
void sources_stop(struct sources *sources);
