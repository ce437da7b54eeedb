/* SPDX-License-Identifier: Apache-2.0 */
#include "metrics/exposition.h"

#include <inttypes.h>

#include "base/buffer.h"
#include "base/text.h"

void exposition_family(struct buffer *out, const char *name, const char *type, const char *help)
{
	buffer_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

void exposition_label(struct buffer *labels, const char *name, const char *value)
{
	CLEANUP(buffer_clear) struct buffer valid = { 0 };

	if (!value[0])
		return;
	text_add_utf8(&valid, value);
	buffer_printf(labels, "%s%s=\"", labels->length ? "," : "", name);
	for (const char *c = buffer_text(&valid); *c; c++) {
		if (*c == '\\' || *c == '"' || *c == '\n')
			buffer_add_text(labels, "\\");
		buffer_add(labels, *c == '\n' ? "n" : c, 1);
	}
	buffer_add_text(labels, "\"");
	labels->failed |= valid.failed;
}

void exposition_sample(struct buffer *out, const char *name, const struct buffer *labels,
		       uint64_t value)
{
	if (labels && labels->length)
		buffer_printf(out, "%s{%s} %" PRIu64 "\n", name, labels->data, value);
	else
		buffer_printf(out, "%s %" PRIu64 "\n", name, value);
	out->failed |= labels && labels->failed;
}
