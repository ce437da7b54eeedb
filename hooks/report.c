/* SPDX-License-Identifier: Apache-2.0 */
#include "report.h"

#include "base/buffer.h"
#include "base/error.h"
#include "base/text.h"
#include "parent.h"

#define PREFIX "vfplug-hook: "

void report_line(bool refusal, const char *format, ...)
{
	CLEANUP(buffer_clear) struct buffer escaped = { 0 };
	char text[2 * ERROR_MAX];
	const char *line;

	TEXT_FORMAT_ARGUMENTS(text, format);
	buffer_add_text(&escaped, PREFIX);
	text_add_printable(&escaped, text);
	buffer_add_text(&escaped, "\n");
	line = escaped.failed ? PREFIX "out of memory\n" : escaped.data;
	fputs(line, stderr);
	if (refusal)
		parent_tell(line);
}
