/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/array.h"

struct json;

#define COUNT_NAME_SIZE 64
/* More counters than this are left out. */
#define COUNTS_MAX 512

/* Counters, each name once: either a reading of a device, or the totals that readings have been
 * accumulated into. Start from zeroes. */
struct counts {
	struct count {
		char name[COUNT_NAME_SIZE];
		uint64_t last; /* as the device had it */
		uint64_t total; /* in a reading, the same */
		bool current; /* the last reading had it */
	} * items;
	size_t count;
	uint32_t epoch; /* another one: the device has been made anew, and has counted from zero */
};

/* For a reading. Characters other than letters and digits become '_'. The first of a name stands.
 */
int counts_add(struct counts *counts, const char *name, uint64_t value);
/* Turns readings of counters that start anywhere, and can be reset, into totals that start at zero
 * and never fall. A counter starts at its first reading. Returns 1 if there is news to store. */
int counts_accumulate(struct counts *totals, const struct counts *reading);
/* NULL unless the last reading had it. */
const struct count *counts_find(const struct counts *counts, const char *name);
void counts_to_json(const struct counts *counts, struct json *object);
/* Fills zeroed counts; clear them after a failure too. */
int counts_from_json(const struct json *object, struct counts *counts);
DEFINE_LIST_CLEAR(counts)
