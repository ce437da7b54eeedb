/* SPDX-License-Identifier: Apache-2.0 */
#include "cause.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "parent.h"

#define PREFIX "vfplug-hook: "

void cause_write(struct cause *cause, const char *format, ...)
{
	struct cause fresh;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(fresh.text, sizeof(fresh.text), format, arguments);
	va_end(arguments);
	*cause = fresh;
}

void cause_print(bool refusal, const char *format, ...)
{
	char text[2 * sizeof(struct cause)], line[sizeof(PREFIX) + 4 * sizeof(text)] = PREFIX;
	size_t length = strlen(PREFIX);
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
	line[length] = '\n';
	line[length + 1] = '\0';
	fputs(line, stderr);
	if (refusal)
		parent_tell(line);
}
