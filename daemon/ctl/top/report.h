/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <time.h>

#include "ctl/top/rows.h"

struct buffer;

/* What `top` shows for one interval. Every text is escaped for the terminal. */
struct report {
	time_t time;
	double seconds; /* since the reading before; 0: this is the first */
	const char *problem; /* why there is no reading, or NULL */
	struct rows rows;
};

/* One object on one line. */
void report_add_json(struct buffer *output, const struct report *report);
/* A table whose lines start with the time. */
void report_add_lines(struct buffer *output, const struct report *report);
/* A heading and a table, with the names shortened to suit a screen of that width. */
void report_add_screen(struct buffer *output, const struct report *report, size_t width);
