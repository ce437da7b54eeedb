/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <time.h>

#include "ctl/top/reading.h"
#include "base/array.h"

struct buffer;

struct rate {
	bool known;
	double value; /* per second */
};

/* A pod, or one of its interfaces. The texts are the reading's. */
struct row {
	const struct counter *first; /* names it */
	struct rate traffic[TRAFFIC_COUNT];
	unsigned int origins; /* of the traffic, one bit for each */
	struct rate drops;
	const char *top_reason; /* NULL: nothing was dropped */
	const struct counter *end; /* of its counters */
	/* These are no rates, but what there is now, or has been since the attach. */
	struct rate registered_bytes;
	struct rate faults;
	const char *top_fault; /* NULL: there was none */
	struct rate bond_failures;
};

struct rows {
	struct row *items;
	size_t count;
	bool per_interface;
};

/* Busiest first. Start from zeroes and `per_interface`, and clear them after a failure too. */
int rows_of_reading(const struct reading *reading, struct rows *rows);
void rows_clear(struct rows *rows);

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
