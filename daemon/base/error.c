/* SPDX-License-Identifier: Apache-2.0 */
#include "base/error.h"

#include "base/text.h"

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

	if (!error)
		return;
	TEXT_FORMAT_ARGUMENTS(fresh.message, format);
	if (code)
		append(&fresh, strerror_r(abs(code), text, sizeof(text)));
	*error = fresh;
}

void error_prepend(struct error *error, const char *format, ...)
{
	struct error fresh;

	if (!error)
		return;
	TEXT_FORMAT_ARGUMENTS(fresh.message, format);
	append(&fresh, error->message);
	*error = fresh;
}
