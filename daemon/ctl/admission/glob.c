/* SPDX-License-Identifier: Apache-2.0 */
#include "ctl/admission/glob.h"

#include <fnmatch.h>

#include "base/buffer.h"
#include "base/text.h"

/* Of a DNS label. The hyphen is last, where a bracket expression takes it as itself. */
#define ALPHABET "abcdefghijklmnopqrstuvwxyz0123456789-"

/* Appends the characters that the pattern matches on their own. */
static bool add_set(const char *pattern, struct buffer *regex)
{
	char set[sizeof(ALPHABET)] = "";
	size_t count = 0;

	for (const char *c = ALPHABET; *c; c++)
		if (fnmatch(pattern, (const char[]){ *c, '\0' }, 0) == 0)
			set[count++] = *c;
	if (count > 0)
		buffer_printf(regex, "[%s]", set);
	return count > 0;
}

/* A bracket expression ends at the first ']' with which it matches a single character. Asking
 * fnmatch() keeps its ranges, classes and escapes exactly. Returns what follows, or NULL. */
static const char *add_bracket(const char *start, struct buffer *regex)
{
	for (const char *end = strchr(start, ']'); end; end = strchr(end + 1, ']')) {
		CLEANUP(pointer_free) char *pattern = strndup(start, (size_t)(end + 1 - start));

		regex->failed |= !pattern;
		if (pattern && add_set(pattern, regex))
			return end + 1;
	}
	return NULL;
}

static const char *add_element(const char *at, struct buffer *regex)
{
	if (*at == '[')
		return add_bracket(at, regex);
	if (*at == '*' || *at == '?') {
		buffer_add_text(regex, *at == '*' ? ".*" : ".");
		return at + 1;
	}
	if (*at == '\\')
		at++;
	if (!*at || !strchr(ALPHABET, *at))
		return NULL;
	buffer_add(regex, at, 1);
	return at + 1;
}

bool glob_to_regex(const char *glob, struct buffer *output)
{
	CLEANUP(buffer_clear) struct buffer regex = { 0 };

	while (glob && *glob)
		glob = add_element(glob, &regex);
	output->failed |= regex.failed;
	if (glob)
		buffer_add_text(output, buffer_text(&regex));
	return glob;
}
