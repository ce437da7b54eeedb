/* SPDX-License-Identifier: Apache-2.0 */
#include "ctl/top/sample.h"

#include "base/text.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_:"

/* From after the opening quote. Returns what follows the closing one, or NULL. */
static char *unquote(char *at)
{
	char *to = at;

	for (; *at != '"'; at++) {
		const bool escaped = *at == '\\';

		at += escaped;
		if (!*at)
			return NULL;
		*to++ = escaped && *at == 'n' ? '\n' : *at;
	}
	*to = '\0';
	return at + 1;
}

/* From after the opening brace. Returns what follows the closing one, or NULL. */
static char *parse_labels(char *at, struct sample *sample)
{
	while (*at != '}') {
		char *equals = at + strspn(at, NAME_CHARACTERS);

		if (equals == at || !text_after(equals, "=\"") ||
		    sample->label_count == SAMPLE_LABELS_MAX)
			return NULL;
		*equals = '\0';
		sample->labels[sample->label_count++] = (struct label){ at, equals + 2 };
		at = unquote(equals + 2);
		if (!at || (*at != ',' && *at != '}'))
			return NULL;
		at += *at == ',';
	}
	return at + 1;
}

bool sample_parse(char *line, struct sample *ret)
{
	char *name_end = line + strspn(line, NAME_CHARACTERS);
	char *at;

	ret->label_count = 0;
	at = *name_end == '{' ? parse_labels(name_end + 1, ret) : name_end;
	if (name_end == line || !at || *at != ' ')
		return false;
	at += strspn(at, " ");
	at[strcspn(at, " ")] = '\0';
	*name_end = '\0';
	ret->name = line;
	ret->value = at;
	return *at;
}

const char *sample_label(const struct sample *sample, const char *key)
{
	for (size_t i = 0; i < sample->label_count; i++)
		if (text_equal(sample->labels[i].key, key))
			return sample->labels[i].value;
	return "";
}
