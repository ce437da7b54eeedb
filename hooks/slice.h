/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct bytes;

/* Less than the daemon accepts, so that a value still parses there inside a request. */
#define SLICE_DEPTH_MAX 32

/* The text of one valid JSON value, borrowed. All zeroes is "absent", which every reader accepts,
 * as it does a value of another type. Nothing here allocates. */
struct slice {
	const char *start;
	size_t length;
};

/* The text must be one value. -EBADMSG: it is not. -ELOOP: it nests too deeply. */
int slice_parse(const char *text, size_t length, struct slice *ret);

bool slice_is_object(struct slice value);
bool slice_is_array(struct slice value);
bool slice_is_string(struct slice value);
/* Whether it is written as `literal`, such as "true". */
bool slice_is(struct slice value, const char *literal);

/* Steps through an object or an array. Start with an absent `item`. An array's keys are absent. */
bool slice_next(struct slice parent, struct slice *key, struct slice *item);
/* Of duplicate keys the last one counts, as in the daemon. */
struct slice slice_get(struct slice object, const char *key);

/* Whether it is a string that decodes to exactly these bytes. */
bool slice_equals_bytes(struct slice string, const char *text, size_t length);
bool slice_equals(struct slice string, const char *text);
/* Decodes as much as fits, up to any NUL, and terminates it. Returns whether that was all. */
bool slice_copy(struct slice string, char *target, size_t size);
/* Digits only. Larger numbers give `max`. */
bool slice_to_u64(struct slice number, uint64_t max, uint64_t *ret);

/* Appends the value without line breaks. */
void slice_append(struct slice value, struct bytes *bytes);
