/* SPDX-License-Identifier: Apache-2.0 */
#include "cause.h"

#include <stdarg.h>
#include <stdio.h>

void cause_write(struct cause *cause, const char *format, ...)
{
	struct cause fresh;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(fresh.text, sizeof(fresh.text), format, arguments);
	va_end(arguments);
	*cause = fresh;
}

void cause_report(const char *format, ...)
{
	char text[2 * sizeof(struct cause)], line[4 * sizeof(text)];
	size_t length = 0;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
		if (at[0] == 0xc2 && at[1] >= 0x80 && at[1] < 0xa0)
			length += (size_t)snprintf(line + length, 9, "\\xc2\\x%02x", *++at);
		else if (*at < 0x20 || *at == 0x7f)
			length += (size_t)snprintf(line + length, 5, "\\x%02x", *at);
		else
			line[length++] = (char)*at;
	}
	line[length] = '\0';
	fprintf(stderr, "vfplug-hook: %s\n", line);
}
