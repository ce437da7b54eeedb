/* SPDX-License-Identifier: Apache-2.0 */
#include "ctl/import/writer.h"

#include <ctype.h>

#include "base/buffer.h"
#include "base/json.h"
#include "base/strv.h"
#include "base/text.h"
#include "config/scalar.h"

#define STEP 2
/* What fits in this many characters stays on the line of its key. */
#define INLINE_MAX 68

struct writer {
	struct buffer *output;
	const char *margin;
};

static void add_escaped(struct buffer *output, const char *text, const char *special)
{
	while (*text) {
		const size_t length = text_utf8_length(text);
		uint32_t point = (unsigned char)*text;

		if (length > 1)
			point &= 0x7fU >> length;
		for (size_t i = 1; i < length; i++)
			point = point << 6 | (text[i] & 0x3f);
		if (point > 0xffff)
			buffer_printf(output, "\\U%08x", point);
		else if (point < ' ' || point > '~')
			buffer_printf(output, "\\u%04x", point);
		else
			buffer_printf(output, "%s%c", strchr(special, *text) ? "\\" : "", *text);
		text += length ? length : 1;
	}
}

void import_write_comment(struct buffer *output, const char *indent, const char *text)
{
	buffer_printf(output, "%s#%s", indent, text[0] ? " " : "");
	add_escaped(output, text, "");
	buffer_add_text(output, "\n");
}

/* Whether every YAML reader takes it for text without quotes. */
static bool is_word(const char *text)
{
	bool flag;

	for (const char *c = text; *c; c++)
		if (!isalnum((unsigned char)*c) && !strchr("-_./", *c))
			return false;
	return isalpha((unsigned char)text[0]) && text[1] && !scalar_to_bool(text, &flag) &&
	       strcasecmp(text, "null") != 0;
}

static void add_text(struct buffer *output, const char *text)
{
	const char *quote = is_word(text) ? "" : "\"";

	buffer_add_text(output, quote);
	add_escaped(output, text, "\"\\");
	buffer_add_text(output, quote);
}

static void list_keys(struct buffer *output, const struct json *value, struct strv *keys)
{
	if (json_is_object(value) && json_keys(value, keys) < 0)
		output->failed = true;
}

static void add_inline(struct buffer *output, const struct json *value)
{
	CLEANUP(strv_clear) struct strv keys = { 0 };

	if (!value) {
		buffer_add_text(output, "null");
	} else if (json_text(value)) {
		add_text(output, json_text(value));
	} else if (json_is_array(value)) {
		buffer_add_text(output, "[");
		for (size_t i = 0; i < json_length(value); i++) {
			buffer_add_text(output, i ? ", " : "");
			add_inline(output, json_at(value, i));
		}
		buffer_add_text(output, "]");
	} else if (json_is_object(value)) {
		list_keys(output, value, &keys);
		buffer_add_text(output, "{");
		for (size_t i = 0; i < keys.count; i++) {
			buffer_add_text(output, i ? ", " : "");
			add_text(output, keys.items[i]);
			buffer_add_text(output, ": ");
			add_inline(output, json_get(value, keys.items[i]));
		}
		buffer_add_text(output, "}");
	} else if (json_format(value, false, output) < 0) {
		output->failed = true;
	}
}

static void add_value(const struct writer *writer, const struct json *value, int indent,
		      bool in_list);

/* Goes on after a "key:" or, with `in_list`, after a "-". */
static void add_block(const struct writer *writer, const struct json *value, int indent,
		      bool in_list)
{
	CLEANUP(strv_clear) struct strv keys = { 0 };
	struct buffer *output = writer->output;

	list_keys(output, value, &keys);
	buffer_add_text(output, in_list ? " " : "\n");
	for (size_t i = 0; i < keys.count + json_length(value); i++) {
		if (i > 0 || !in_list)
			buffer_printf(output, "%s%*s", writer->margin, indent, "");
		if (keys.count)
			add_text(output, keys.items[i]);
		buffer_add_text(output, keys.count ? ":" : "-");
		add_value(writer, keys.count ? json_get(value, keys.items[i]) : json_at(value, i),
			  indent + STEP, !keys.count);
	}
}

static void add_value(const struct writer *writer, const struct json *value, int indent,
		      bool in_list)
{
	CLEANUP(buffer_clear) struct buffer line = { 0 };

	add_inline(&line, value);
	writer->output->failed |= line.failed;
	if (line.length > INLINE_MAX && (json_is_array(value) || json_is_object(value)))
		add_block(writer, value, indent, in_list);
	else
		buffer_printf(writer->output, " %s\n", buffer_text(&line));
}

void import_write_entry(struct buffer *output, const struct json *object, bool commented_out)
{
	const struct writer writer = { output, commented_out ? "  # " : "  " };

	buffer_printf(output, "%s-", writer.margin);
	add_block(&writer, object, STEP, true);
}
