/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "config/place.h"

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
/* The pair of a map whose key matches in that way, or NULL. */
const struct node_pair *node_find(const struct node *map, const char *key);

/* Any node read as a list: null is empty, and a scalar or a map is a list of one. */
size_t node_length(const struct node *node);
const struct node *node_at(const struct node *node, size_t index);

/* For messages: a scalar in quotes, "a list", "a map" or "nothing". */
struct quoted node_describe(const struct node *node);
