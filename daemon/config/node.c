/* SPDX-License-Identifier: Apache-2.0 */
#include "config/node.h"

#include <ctype.h>

#include "base/text.h"

void place_write(struct place place, struct error *error, const char *format, ...)
{
	char text[ERROR_MAX];

	TEXT_FORMAT_ARGUMENTS(text, format);
	error_write(error, 0, PLACE_FORMAT ": %s", PLACE_ARGUMENTS(place), text);
}

static uint32_t take_character(const char **text)
{
	const unsigned char *bytes = (const unsigned char *)*text;
	const size_t length = text_utf8_length(*text);
	uint32_t point = length > 1 ? bytes[0] & (0x7fU >> length) : bytes[0];

	for (size_t i = 1; i < length; i++)
		point = point << 6 | (bytes[i] & 0x3f);
	*text += length ? length : 1;
	return point;
}

struct quoted place_quote(const char *text)
{
	struct quoted out = { "\"" };
	size_t used = 1;

	while (*text && used < sizeof(out.text) - sizeof("\\u10ffff...\"")) {
		const uint32_t point = take_character(&text);

		if (point >= ' ' && point <= '~')
			out.text[used] = (char)point;
		else
			text_format(out.text + used, sizeof(out.text) - used, "\\u%04x", point);
		used = strlen(out.text);
	}
	text_format(out.text + used, sizeof(out.text) - used, "%s\"", *text ? "..." : "");
	return out;
}

bool node_is_null(const struct node *node)
{
	static const char *const spellings[] = { "", "~", "null", "Null", "NULL" };

	for (size_t i = 0; node->plain && i < ARRAY_SIZE(spellings); i++)
		if (text_equal(node->text, spellings[i]))
			return true;
	return false;
}

/* Not strspn(): a large file gets here millions of times, and mostly skips nothing. */
static const char *skip_separators(const char *text)
{
	while (*text == '_' || *text == '-')
		text++;
	return text;
}

bool node_words_match(const char *a, const char *b)
{
	/* A leading '-' is a sign, or a list's dash that lacks its space. */
	if (*a == '-' || *b == '-')
		return false;
	for (;; a++, b++) {
		a = skip_separators(a);
		b = skip_separators(b);
		if (tolower((unsigned char)*a) != tolower((unsigned char)*b))
			return false;
		if (!*a)
			return true;
	}
}

const struct node_pair *node_find(const struct node *map, const char *key)
{
	for (size_t i = 0; map && i < map->pair_count; i++)
		if (node_words_match(map->pairs[i].key->text, key))
			return &map->pairs[i];
	return NULL;
}

const struct node *node_get(const struct node *map, const char *key)
{
	const struct node_pair *pair = node_find(map, key);

	return pair ? pair->value : NULL;
}

const char *node_text(const struct node *node)
{
	return node && node->text && !node_is_null(node) ? node->text : "";
}

size_t node_length(const struct node *node)
{
	return node && node->kind == NODE_LIST ? node->item_count : node && !node_is_null(node);
}

const struct node *node_at(const struct node *node, size_t index)
{
	return node->kind == NODE_LIST ? node->items[index] : node;
}

struct quoted node_describe(const struct node *node)
{
	if (node->kind == NODE_LIST)
		return (struct quoted){ "a list" };
	if (node->kind == NODE_MAP)
		return (struct quoted){ "a map" };
	return node_is_null(node) ? (struct quoted){ "nothing" } : place_quote(node->text);
}
