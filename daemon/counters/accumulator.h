/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct json;

#define COUNT_NAME_SIZE 64
/* More counters than this are left out. */
#define COUNTS_MAX 512

/* What a device's counters read at one moment, each name once. Start from zeroes. */
struct counts {
	struct count {
		char name[COUNT_NAME_SIZE];
		uint64_t value;
	} * items;
	size_t count;
};

/* Characters other than letters and digits become '_'. The first of a name stands. */
int counts_add(struct counts *counts, const char *name, uint64_t value);
void counts_clear(struct counts *counts);

/* Turns readings of counters that start anywhere, and can be reset, into totals that start at zero
 * and never fall. Start from zeroes. */
struct accumulator {
	struct accumulator_item {
		char name[COUNT_NAME_SIZE];
		uint64_t last; /* as the device had it */
		uint64_t total;
		bool current; /* the last reading had it */
	} * items;
	size_t count;
	uint32_t epoch;
};

/* A counter starts at its first reading. Another `epoch` means that the device has been made anew,
 * and has counted from zero. Returns 1 if there is something new to store. */
int accumulator_take(struct accumulator *accumulator, uint32_t epoch, const struct counts *counts);
/* NULL unless the last reading had it. */
const struct accumulator_item *accumulator_find(const struct accumulator *accumulator,
						const char *name);
void accumulator_to_json(const struct accumulator *accumulator, struct json *object);
/* Fills a zeroed accumulator; clear it after a failure too. */
int accumulator_from_json(const struct json *object, struct accumulator *accumulator);
void accumulator_clear(struct accumulator *accumulator);
