/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct buffer;

/* Less than the daemon accepts, so that a value still parses there inside a request. */
#define JSON_SPAN_DEPTH_MAX 32

/* The text of one valid JSON value, borrowed. All zeroes is "absent", which every reader accepts,
 * as it does a value of another type. Nothing here allocates. */
struct json_span {
	const char *start;
	size_t length;
};

/* The text must be one value. -EBADMSG: it is not. -ELOOP: it nests too deeply. */
int json_span_parse(const char *text, size_t length, struct json_span *ret);

bool json_span_is_object(struct json_span value);
bool json_span_is_array(struct json_span value);
bool json_span_is_string(struct json_span value);
/* Whether it is written as `literal`, such as "true". */
bool json_span_is(struct json_span value, const char *literal);

/* Steps through an object or an array. Start with an absent `item`. An array's keys are absent. */
bool json_span_next(struct json_span parent, struct json_span *key, struct json_span *item);
/* Of duplicate keys the last one counts, as in the daemon. */
struct json_span json_span_get(struct json_span object, const char *key);

/* Whether it is a string that decodes to exactly these bytes. */
bool json_span_equals_bytes(struct json_span string, const char *text, size_t length);
bool json_span_equals(struct json_span string, const char *text);
/* Decodes as much as fits, up to any NUL, and terminates it. Returns whether that was all. */
bool json_span_copy(struct json_span string, char *target, size_t size);
/* Digits only. Larger numbers give `max`. */
bool json_span_to_u64(struct json_span number, uint64_t max, uint64_t *ret);

/* Appends the text as a JSON string. */
void json_span_quote(struct buffer *buffer, const char *text);
/* Appends the value without line breaks. */
void json_span_append(struct json_span value, struct buffer *buffer);
