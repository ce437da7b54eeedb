/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/cleanup.h"

/* Growing bytes, always followed by a NUL. Start from zeroes. Running out of memory sticks in
 * `failed`, so that a writer checks once, at the end. */
struct buffer {
	char *data;
	size_t length;
	size_t capacity;
	bool failed;
};

/* Adds bytes for the caller to fill, and returns them. NULL after a failure. */
void *buffer_extend(struct buffer *buffer, size_t length);
void buffer_add(struct buffer *buffer, const void *bytes, size_t length);
void buffer_add_text(struct buffer *buffer, const char *text);
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF(2, 3);
/* Appends what one read() gives: returns 1, or 0 at the end. -EFBIG: now longer than `max`. */
int buffer_read(struct buffer *buffer, int fd, size_t max);
int buffer_read_all(struct buffer *buffer, int fd, size_t max);
/* Removes bytes from the front. */
void buffer_consume(struct buffer *buffer, size_t length);
/* Never NULL. */
const char *buffer_text(const struct buffer *buffer);
void buffer_clear(struct buffer *buffer);
