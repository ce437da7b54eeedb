/* SPDX-License-Identifier: Apache-2.0 */
#include "ctl/yaml_writer.h"

#include <ctype.h>

#include "base/buffer.h"
#include "base/json.h"
#include "base/text.h"
#include "config/scalar.h"

#define STEP 2
/* What fits in this many characters stays on the line of its key. */
#define INLINE_MAX 68

struct writer {
	struct buffer *output;
	const char *margin;
	bool expanded; /* no brackets or quotes: every value that is not a word is a block */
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

void yaml_add_comment(struct buffer *output, const char *indent, const char *text)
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

static bool is_container(const struct json *value)
{
	return json_is_array(value) || json_is_object(value);
}

static void add_inline(struct buffer *output, const struct json *value)
{
	if (!value) {
		buffer_add_text(output, "null");
	} else if (json_text(value)) {
		add_text(output, json_text(value));
	} else if (is_container(value)) {
		buffer_add_text(output, json_is_array(value) ? "[" : "{");
		for (struct json_member member = { 0 }; json_next(value, &member);) {
			buffer_add_text(output, member.count > 1 ? ", " : "");
			if (member.key) {
				add_text(output, member.key);
				buffer_add_text(output, ": ");
			}
			add_inline(output, member.value);
		}
		buffer_add_text(output, json_is_array(value) ? "]" : "}");
	} else if (json_format(value, false, output) < 0) {
		output->failed = true;
	}
}

static void add_lines(struct buffer *output, const char *text, int indent)
{
	buffer_add_text(output, " |-\n");
	while (*text) {
		const size_t length = strcspn(text, "\n");

		buffer_printf(output, "%*s%.*s\n", indent, "", (int)length, text);
		text += length + (text[length] == '\n');
	}
}

static void add_value(const struct writer *writer, const struct json *value, int indent,
		      bool in_list);

/* Goes on after a "key:" or, with `in_list`, after a "-". */
static void add_block(const struct writer *writer, const struct json *value, int indent,
		      bool in_list)
{
	struct buffer *output = writer->output;

	buffer_add_text(output, in_list ? " " : "\n");
	for (struct json_member member = { 0 }; json_next(value, &member);) {
		if (member.count > 1 || !in_list)
			buffer_printf(output, "%s%*s", writer->margin, indent, "");
		if (member.key)
			add_text(output, member.key);
		buffer_add_text(output, member.key ? ":" : "-");
		add_value(writer, member.value, indent + STEP, !member.key);
	}
}

static void add_value(const struct writer *writer, const struct json *value, int indent,
		      bool in_list)
{
	CLEANUP(buffer_clear) struct buffer line = { 0 };
	const char *text = json_text(value);

	add_inline(&line, value);
	writer->output->failed |= line.failed;
	if (is_container(value) && (writer->expanded || line.length > INLINE_MAX))
		add_block(writer, value, indent, in_list);
	else if (writer->expanded && text && text[0] && !is_word(text))
		add_lines(writer->output, text, indent);
	else
		buffer_printf(writer->output, " %s\n", buffer_text(&line));
}

void yaml_add_entry(struct buffer *output, const struct json *object, bool commented_out)
{
	const struct writer writer = { output, commented_out ? "  # " : "  ", false };

	buffer_printf(output, "%s-", writer.margin);
	add_block(&writer, object, STEP, true);
}

void yaml_add_document(struct buffer *output, const struct json *object)
{
	buffer_add_text(output, "---");
	add_block(&(struct writer){ output, "", true }, object, 0, false);
}
