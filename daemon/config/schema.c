/* SPDX-License-Identifier: Apache-2.0 */
#include "config/schema.h"

#include "base/buffer.h"
#include "base/text.h"
#include "config/suggestion.h"

struct value value_with(const struct value *value, const struct node *node)
{
	return (struct value){ node, value->field, value->draft, value->error };
}

struct place value_key_place(const struct value *value, const char *key)
{
	const struct node_pair *pair = node_find(value->node, key);

	return pair ? pair->key->place : value->node->place;
}

void value_write_expected(const struct value *value, const char *format, ...)
{
	char accepted[ERROR_MAX];

	TEXT_FORMAT_ARGUMENTS(accepted, format);
	if (node_is_null(value->node))
		place_write(value->node->place, value->error, "%s has an empty value; expected %s",
			    value->field->key, accepted);
	else
		place_write(value->node->place, value->error, "%s cannot be %s; expected %s",
			    value->field->key, node_describe(value->node).text, accepted);
}

int value_refuse_duplicate(const struct value *map, const struct node *key,
			   const struct node *first)
{
	return place_refuse(key->place, map->error,
			    "duplicate key %s, first on line %u as %s; write each key once",
			    QUOTED(key->text), first->place.line, QUOTED(first->text));
}

static const char *list_keys(const struct field *fields, struct buffer *keys)
{
	for (const struct field *field = fields; field->key; field++)
		buffer_printf(keys, "%s%s", keys->length ? ", " : "", field->key);
	return buffer_text(keys);
}

static int refuse_unknown(const struct value *value, const struct field *fields,
			  const struct node *key)
{
	CLEANUP(buffer_clear) struct buffer keys = { 0 };
	struct suggestion suggestion = { .typed = key->text };

	for (const struct field *field = fields; field->key; field++)
		suggestion_consider(&suggestion, field->key);
	return place_refuse(key->place, value->error, "unknown key %s in %s%s; the keys are %s",
			    QUOTED(key->text), value->field->key, suggestion_text(&suggestion).text,
			    list_keys(fields, &keys));
}

static int check_key(const struct value *value, const struct field *fields,
		     const struct node_pair *pair)
{
	const struct field *field = fields;
	const struct node_pair *first;

	while (field->key && !node_words_match(field->key, pair->key->text))
		field++;
	if (!field->key)
		return refuse_unknown(value, fields, pair->key);
	/* Across maps, the other spelling overrides a merged key. */
	first = node_find(value->node, field->key);
	if (first != pair && first->origin == pair->origin)
		return value_refuse_duplicate(value, pair->key, first->key);
	return 0;
}

static int read_field(const struct value *map, const struct field *field, void *target)
{
	const struct node_pair *pair = node_find(map->node, field->key);
	struct value value;

	if (field->required && (!pair || node_length(pair->value) == 0))
		return value_refuse_key(map, field->key, "%s is %s in %s; expected %s", field->key,
					pair ? "empty" : "missing", map->field->key,
					field->required);
	if (!pair)
		return 0;
	value = (struct value){ pair->value, field, map->draft, map->error };
	target = (char *)target + field->offset;
	return field->each ? schema_read_each(&value, field->read, target)
			   : field->read(&value, target);
}

int schema_read(const struct value *value, const struct field *fields, void *target)
{
	CLEANUP(buffer_clear) struct buffer keys = { 0 };
	int r = 0;

	if (value->node->kind != NODE_MAP && !node_is_null(value->node))
		return value_expected(value, "a map, as \"key: value\", with the keys %s",
				      list_keys(fields, &keys));
	for (size_t i = 0; r == 0 && i < value->node->pair_count; i++)
		r = check_key(value, fields, &value->node->pairs[i]);
	for (const struct field *field = fields; r == 0 && field->key; field++)
		r = read_field(value, field, target);
	return r;
}

int schema_read_section(const struct value *value, void *target)
{
	return schema_read(value, value->field->fields, target);
}

int schema_read_each(const struct value *value, int (*read)(const struct value *, void *),
		     void *target)
{
	int r = 0;

	for (size_t i = 0; r == 0 && i < node_length(value->node); i++) {
		const struct value entry = value_with(value, node_at(value->node, i));

		r = read(&entry, target);
	}
	return r;
}
