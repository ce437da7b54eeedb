/* SPDX-License-Identifier: Apache-2.0 */
#include "ctl/doctor/doctor.h"

#include <errno.h>

#include "base/strv.h"
#include "base/text.h"

#define PUNCTUATION "[]{}=,\n"
#define BLANKS " \t\r"

struct token {
	char kind; /* punctuation, 's' for a string, 'w' for a word, or NUL at the end */
	const char *text;
	size_t length;
};

/* Escapes are stepped over, and stay in the text. */
static const char *read_string(const char *at, struct token *token)
{
	const size_t quotes = at[1] == at[0] && at[2] == at[0] ? 3 : 1;
	const char *end = at + quotes;

	while (*end && strncmp(end, at, quotes) != 0)
		end += *at == '"' && end[0] == '\\' && end[1] ? 2 : 1;
	*token = (struct token){ 's', at + quotes, (size_t)(end - at) - quotes };
	return *end ? end + quotes : end;
}

static const char *read_token(const char *at, struct token *token)
{
	at += strspn(at, BLANKS);
	if (*at == '#')
		at += strcspn(at, "\n");
	if (*at == '"' || *at == '\'')
		return read_string(at, token);
	if (strchr(PUNCTUATION, *at))
		*token = (struct token){ *at, at, *at != '\0' };
	else
		*token = (struct token){ 'w', at, strcspn(at, PUNCTUATION BLANKS "#\"'") };
	return at + token->length;
}

static bool token_is(const struct token *token, const char *text)
{
	return token->length == strlen(text) && memcmp(token->text, text, token->length) == 0;
}

/* Reads to the end of a value, whose strings go into `strings` unless that is NULL. */
static int read_value(const char **at, struct strv *strings, bool *ret_append)
{
	struct token token;
	size_t depth = 0;

	*ret_append = false;
	do {
		*at = read_token(*at, &token);
		depth += token.kind == '[' || token.kind == '{';
		depth -= depth > 0 && (token.kind == ']' || token.kind == '}');
		*ret_append |= token.kind == 'w' && token_is(&token, "true");
		if (token.kind == 's' && strings) {
			CLEANUP(pointer_free) char *copy = strndup(token.text, token.length);

			if (!copy || strv_add(strings, copy) < 0)
				return -ENOMEM;
		}
	} while (token.kind && (depth > 0 || token.kind != '\n'));
	return 0;
}

int hooks_dir_apply(const char *text, struct strv *folders)
{
	struct token first, table = { .text = "" };

	while (*text) {
		CLEANUP(strv_clear) struct strv strings = { 0 };
		bool wanted, append;

		text = read_token(text, &first);
		if (first.kind == '\n')
			continue;
		if (first.kind == '[')
			text = read_token(text, &table);
		wanted = token_is(&table, "engine")
				 ? token_is(&first, "hooks_dir")
				 : table.length == 0 && token_is(&first, "engine.hooks_dir");
		if (read_value(&text, wanted ? &strings : NULL, &append) < 0)
			return -ENOMEM;
		if (wanted && !append)
			strv_clear(folders);
		if (strv_add_all(folders, &strings) < 0)
			return -ENOMEM;
	}
	return 0;
}
