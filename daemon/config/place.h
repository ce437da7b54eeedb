/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* Where something was written. Lines and columns count characters, from 1. */
struct place {
	const char *file;
	uint32_t line;
	uint32_t column;
};

#define PLACE_FORMAT "%s:%u:%u"
#define PLACE_ARGUMENTS(place) (place).file, (place).line, (place).column

/* Writes "file:line:column: text" and evaluates to -EINVAL. */
#define place_refuse(place, error, ...) ERROR_WITH(-EINVAL, place_write(place, error, __VA_ARGS__))

void place_write(struct place place, struct error *error, const char *format, ...) PRINTF(3, 4);

struct quoted {
	char text[96];
};

/* Valid UTF-8 from a file, for a message: in quotes, cut if long, and with all but printable ASCII
 * as \uXXXX, which shows up pasted look-alikes such as a no-break space. */
struct quoted place_quote(const char *text);
#define QUOTED(string) (place_quote(string).text)
