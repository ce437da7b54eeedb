/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Growing bytes, followed by a NUL once there are any. Start from zeroes. Running out of memory
 * sticks in `failed`. */
struct bytes {
	char *data;
	size_t length;
	size_t capacity;
	bool failed;
};

void bytes_add(struct bytes *bytes, const char *data, size_t length);
void bytes_add_text(struct bytes *bytes, const char *text);
/* Appends the text as a JSON string. */
void bytes_add_quoted(struct bytes *bytes, const char *text);
/* Appends what one read gives: returns 1, or 0 at the end. -EFBIG: now longer than `max`. */
int bytes_read(struct bytes *bytes, int fd, size_t max, uint64_t deadline_msec);
int bytes_read_all(struct bytes *bytes, int fd, size_t max, uint64_t deadline_msec);
/* Never NULL. */
const char *bytes_text(const struct bytes *bytes);
void bytes_clear(struct bytes *bytes);
