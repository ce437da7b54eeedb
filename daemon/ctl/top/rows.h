/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "ctl/top/reading.h"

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
};

struct rows {
	struct row *items;
	size_t count;
	bool per_interface;
};

/* Busiest first. Start from zeroes and `per_interface`, and clear them after a failure too. */
int rows_of_reading(const struct reading *reading, struct rows *rows);
void rows_clear(struct rows *rows);
