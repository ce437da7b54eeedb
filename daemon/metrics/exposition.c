/* SPDX-License-Identifier: Apache-2.0 */
#include "metrics/exposition.h"

#include "base/buffer.h"
#include "base/text.h"

void exposition_family(struct buffer *out, const char *name, const char *type, const char *help)
{
	buffer_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void add_number(struct buffer *out, const char *before, uint64_t value, char after)
{
	char text[32], *const end = text + sizeof(text), *start = end;

	*--start = after;
	do
		*--start = (char)('0' + value % 10);
	while (value /= 10);
	for (size_t i = strlen(before); i-- > 0;)
		*--start = before[i];
	buffer_add(out, start, (size_t)(end - start));
}

static size_t plain_length(const char *text)
{
	const unsigned char *c = (const unsigned char *)text;

	while (*c && *c < 0x80 && *c != '\\' && *c != '"' && *c != '\n')
		c++;
	return (size_t)((const char *)c - text);
}

/* Returns how many bytes of the text that character took. */
static size_t add_special(struct buffer *out, const char *text)
{
	const size_t length = text_utf8_length(text);

	if (length == 1)
		buffer_add(out, "\\", 1);
	if (length)
		buffer_add(out, *text == '\n' ? "n" : text, length);
	else
		buffer_add_text(out, "\xef\xbf\xbd");
	return length ? length : 1;
}

static void add_pair(struct buffer *out, const char *name, const char *value)
{
	buffer_add_text(out, name);
	buffer_add(out, "=\"", 2);
	while (*value) {
		const size_t length = plain_length(value);

		buffer_add(out, value, length);
		value += length;
		if (*value)
			value += add_special(out, value);
	}
	buffer_add(out, "\"", 1);
}

void exposition_label(struct buffer *labels, const char *name, const char *value)
{
	if (!value[0])
		return;
	if (labels->length)
		buffer_add(labels, ",", 1);
	add_pair(labels, name, value);
}

void exposition_label_number(struct buffer *labels, const char *name, uint64_t value)
{
	if (labels->length)
		buffer_add(labels, ",", 1);
	buffer_add_text(labels, name);
	add_number(labels, "=\"", value, '"');
}

void exposition_end_sample(struct buffer *out, const struct buffer *labels, const char *extra_name,
			   const char *extra_value, uint64_t value)
{
	const bool has_labels = labels && labels->length;
	const bool has_extra = extra_value && extra_value[0];

	if (has_labels) {
		buffer_add(out, "{", 1);
		buffer_add(out, labels->data, labels->length);
	}
	if (has_extra) {
		buffer_add(out, has_labels ? "," : "{", 1);
		add_pair(out, extra_name, extra_value);
	}
	add_number(out, has_labels || has_extra ? "} " : " ", value, '\n');
	out->failed |= labels && labels->failed;
}
