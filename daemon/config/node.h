/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

/* Where something was written. Lines and columns count characters, from 1. */
struct place {
	const char *file;
	uint32_t line;
	uint32_t column;
};

#define PLACE_FORMAT "%s:%u:%u"
#define PLACE_ARGUMENTS(place) (place).file, (place).line, (place).column

/* Writes "file:line:column: text" and evaluates to -EINVAL. */
#define place_refuse(place, error, ...) ERROR_WITH(-EINVAL, place_write(place, error, __VA_ARGS__))

void place_write(struct place place, struct error *error, const char *format, ...) PRINTF(3, 4);

struct quoted {
	char text[96];
};

/* Valid UTF-8 from a file, for a message: in quotes, cut if long, and with all but printable ASCII
 * as \uXXXX, which shows up pasted look-alikes such as a no-break space. */
struct quoted place_quote(const char *text);
#define QUOTED(string) (place_quote(string).text)

enum node_kind {
	NODE_SCALAR,
	NODE_LIST,
	NODE_MAP,
};

struct node_pair {
	const struct node *key; /* a scalar */
	const struct node *value;
	const struct node *origin; /* the map that it was written in: another, if it was merged */
};

/* A YAML value, owned by its document. An alias is the very node of its anchor. */
struct node {
	enum node_kind kind;
	struct place place;

	char *text; /* a scalar, as it was typed */
	bool plain; /* not quoted, so it may stand for a number, a boolean or null */

	const struct node **items;
	size_t item_count;

	/* Keys are unique. The map's own come first, then those of its merge key. */
	struct node_pair *pairs;
	size_t pair_count;
};

/* Nothing, "~" or "null". */
bool node_is_null(const struct node *node);

/* Whether two words are equal apart from case, '_' and '-'. */
bool node_words_match(const char *a, const char *b);

/* A NULL node stands for a key that is not written, so these can be chained. */

/* The pair whose key matches in that way, and its value. NULL if there is none, or no map. */
const struct node_pair *node_find(const struct node *map, const char *key);
const struct node *node_get(const struct node *map, const char *key);
/* The text of a scalar. Null, a list and a map give "", which no reader accepts. */
const char *node_text(const struct node *node);
/* Any node read as a list: null is empty, and a scalar or a map is a list of one. */
size_t node_length(const struct node *node);
const struct node *node_at(const struct node *node, size_t index);

/* For messages: a scalar in quotes, "a list", "a map" or "nothing". */
struct quoted node_describe(const struct node *node);
