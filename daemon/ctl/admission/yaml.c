/* SPDX-License-Identifier: Apache-2.0 */
#include "ctl/admission/yaml.h"

#include <ctype.h>

#include "base/buffer.h"
#include "base/json.h"
#include "base/strv.h"
#include "base/text.h"

#define STEP 2

static bool is_word(const char *text)
{
	for (const char *c = text; *c; c++)
		if (!isalnum((unsigned char)*c) && !strchr("-./", *c))
			return false;
	return true;
}

static void add_text(struct buffer *output, const char *text, int indent)
{
	if (is_word(text)) {
		buffer_printf(output, " %s\n", text[0] ? text : "\"\"");
		return;
	}
	buffer_add_text(output, " |-\n");
	while (*text) {
		const size_t length = strcspn(text, "\n");

		buffer_printf(output, "%*s%.*s\n", indent, "", (int)length, text);
		text += length + (text[length] == '\n');
	}
}

/* Goes on after a "key:" or, with `in_list`, after a "-". The depth is that of our own objects. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static void add_value(struct buffer *output, const struct json *value, int indent, bool in_list)
{
	CLEANUP(strv_clear) struct strv keys = { 0 };

	if (json_text(value)) {
		add_text(output, json_text(value), indent);
		return;
	}
	if (!in_list)
		buffer_add_text(output, "\n");
	for (size_t i = 0; i < json_length(value); i++) {
		buffer_printf(output, "%*s-", indent, "");
		add_value(output, json_at(value, i), indent + STEP, true);
	}
	if (json_is_object(value) && json_keys(value, &keys) < 0)
		output->failed = true;
	for (size_t i = 0; i < keys.count; i++) {
		buffer_printf(output, "%*s%s:", in_list && i == 0 ? 1 : indent, "", keys.items[i]);
		add_value(output, json_get(value, keys.items[i]), indent + STEP, false);
	}
}

void yaml_add_document(struct buffer *output, const struct json *object)
{
	buffer_add_text(output, "---");
	add_value(output, object, 0, false);
}
