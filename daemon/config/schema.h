/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "config/draft.h"

/* Reads maps into structs, by tables of fields. A new key is a new row. */

/* A node on its way into the config. */
struct value {
	const struct node *node;
	const struct field *field;
	struct draft *draft;
	struct error *error;
};

enum choice_kind {
	CHOICE_LISTED,
	CHOICE_ALIAS, /* accepted, but not named in messages */
};

/* A table of these ends with a NULL name. */
struct choice {
	const char *name;
	uint32_t number;
	enum choice_kind kind;
};

/* A table of these ends with a NULL key. Fields are read in the table's order, whatever the
 * file's, so a reader may rely on the rows above it. */
struct field {
	const char *key;
	int (*read)(const struct value *value, void *target);
	size_t offset; /* of the reader's target in the struct */
	bool each; /* a list: the reader is called for each entry */
	const char *required; /* what to write, if the key must be there and not be empty */
	uint32_t min, max; /* for the readers that take bounds */
	const struct choice *choices;
	const struct field *fields; /* for schema_read_section() */
};

/* Null reads as an empty map. Clear the target after a failure too. */
int schema_read(const struct value *value, const struct field *fields, void *target);
int schema_read_section(const struct value *value, void *target);
/* Calls the reader for each entry of the value, read as a list. */
int schema_read_each(const struct value *value, int (*read)(const struct value *, void *),
		     void *target);

/* These evaluate to -EINVAL. The first points at the value, the second at a key of the map, or at
 * the map if that key is not written. */
#define value_refuse(value, ...) place_refuse((value)->node->place, (value)->error, __VA_ARGS__)
#define value_refuse_key(value, key, ...) \
	place_refuse(value_key_place(value, key), (value)->error, __VA_ARGS__)
/* "KEY cannot be VALUE; expected ..." */
#define value_expected(value, ...) ERROR_WITH(-EINVAL, value_write_expected(value, __VA_ARGS__))

struct place value_key_place(const struct value *value, const char *key);
void value_write_expected(const struct value *value, const char *format, ...) PRINTF(2, 3);
/* For two spellings of one key. */
int value_refuse_duplicate(const struct value *map, const struct node *key,
			   const struct node *first);
#define value_warn(value, ...) draft_warn((value)->draft, (value)->node, __VA_ARGS__)

/* The same field, for another node. */
struct value value_with(const struct value *value, const struct node *node);
#define value_text(value) node_text((value)->node)
