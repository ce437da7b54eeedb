/* SPDX-License-Identifier: Apache-2.0 */
#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void append(struct error *error, const char *text)
{
	const size_t used = strlen(error->message);

	snprintf(error->message + used, sizeof(error->message) - used, ": %.*s", ERROR_MAX - 3,
		 text);
}

void error_write(struct error *error, int code, const char *format, ...)
{
	struct error fresh;
	char text[128];
	va_list arguments;

	if (!error)
		return;
	va_start(arguments, format);
	vsnprintf(fresh.message, sizeof(fresh.message), format, arguments);
	va_end(arguments);
	if (code)
		append(&fresh, strerror_r(abs(code), text, sizeof(text)));
	*error = fresh;
}

void error_prepend(struct error *error, const char *format, ...)
{
	struct error fresh;
	va_list arguments;

	if (!error)
		return;
	va_start(arguments, format);
	vsnprintf(fresh.message, sizeof(fresh.message), format, arguments);
	va_end(arguments);
	append(&fresh, error->message);
	*error = fresh;
}
