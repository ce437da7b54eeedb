/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>

/* Where the log goes. For base/log.c. */

struct log_entry {
	int priority;
	const char *workload; /* may be NULL */
	const char *device; /* may be NULL */
	const char *line;
};

/* Whether stderr is connected to the journal. */
bool log_sink_is_journal(void);
/* Blocks for as long as the reader does. What the journal refuses goes to stderr. */
int log_sink_write(bool journal, const struct log_entry *entry);
