/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "base/cleanup.h"

struct buffer;

#define UTF8_BOM "\xef\xbb\xbf"

/* These fill a char array, and return false if the text had to be cut. */
#define TEXT_COPY(array, text) text_format(array, sizeof(array), "%s", text)
#define TEXT_FORMAT(array, ...) text_format(array, sizeof(array), __VA_ARGS__)
/* In a variadic function: from its `format`, and the arguments after that. */
#define TEXT_FORMAT_ARGUMENTS(array, format)                                    \
	({                                                                      \
		va_list arguments;                                              \
		int formatted;                                                  \
		va_start(arguments, format);                                    \
		formatted = vsnprintf(array, sizeof(array), format, arguments); \
		va_end(arguments);                                              \
		formatted >= 0 && (size_t)formatted < sizeof(array);            \
	})

bool text_format(char *target, size_t size, const char *format, ...) PRINTF(3, 4);

static inline bool text_equal(const char *a, const char *b)
{
	return strcmp(a, b) == 0;
}

/* What follows the prefix, or NULL. */
const char *text_after(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);

/* Replaces a malloc'ed string with a copy of `text`, which may be NULL. */
int text_replace(char **target, const char *text);

/* FNV-1a, continued from `hash`. Leases store it. */
#define TEXT_HASH_START 2166136261U
uint32_t text_hash(uint32_t hash, const char *text);

/* Digits only: no sign, space or suffix. -EINVAL or -ERANGE. */
int text_to_u64(const char *text, int base, uint64_t max, uint64_t *ret);

/* The length of the UTF-8 character at `text`, or 0 if the bytes are not one. */
size_t text_utf8_length(const char *text);
bool text_is_utf8(const char *text);

/* The code point at `text` if it cannot be seen, breaks a line or changes how others are shown, as
 * control characters and U+202E do. Otherwise 0. */
uint32_t text_hidden_character(const char *text);
/* Appends text for a terminal or a log: the bytes of those and broken UTF-8 become \xNN. */
void text_add_printable(struct buffer *buffer, const char *text);
/* Appends text as valid UTF-8: each broken byte becomes U+FFFD. */
void text_add_utf8(struct buffer *buffer, const char *text);
