/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

/* cmocka, with the headers that it needs before it, and what the tests share. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define assert_contains(text, part) assert_contains_at(text, part, __FILE__, __LINE__)

static inline void assert_contains_at(const char *text, const char *part, const char *file,
				      int line)
{
	if (!text || !strstr(text, part))
		fail_msg("%s:%d: \"%s\" is not in \"%s\"", file, line, part,
			 text ? text : "(null)");
}

/* Runs a command line, which must succeed. */
__attribute__((format(printf, 1, 2))) static inline void shell(const char *format, ...)
{
	char command[2048];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(command, sizeof(command), format, arguments);
	va_end(arguments);
	if (system(command) != 0)
		fail_msg("failed: %s", command);
}
