/* SPDX-License-Identifier: Apache-2.0 */
#include "ctl/import/source.h"

#include "base/array.h"
#include "base/buffer.h"
#include "base/json.h"
#include "base/text.h"
#include "config/document.h"
#include "config/node.h"
#include "config/scalar.h"

/* A document has its own limits, but its aliases can repeat a string that holds another. */
#define WORK_MAX 500000U
#define BYTES_PER_WORK 64U
/* What is copied is also written and loaded, several times. */
#define WORK_PER_COPY 10U
#define TOO_MUCH "too much input; import fewer objects at a time"

/* One place in the input. A node cannot stand for it, since aliases put a node in several. */
struct source_visit {
	struct source_value value;
	const struct source_visit *parent;
	struct source_visit **children; /* one for each pair or item, once any was reached */
	bool taken;
	bool opened; /* a string whose content has a visit of its own */
	bool dropped;
	bool settled; /* it was read, dropped or ignored, with all that it holds */
};

bool reader_has_memory(struct reader *reader, bool enough)
{
	if (!enough && reader->result == 0)
		reader->result = error_no_memory(reader->error);
	return enough;
}

const char *reader_format(struct reader *reader, const char *format, ...)
{
	char text[ERROR_MAX];

	TEXT_FORMAT_ARGUMENTS(text, format);
	if (!reader_has_memory(reader, strv_add(&reader->texts, text) == 0))
		return "";
	return reader->texts.items[reader->texts.count - 1];
}

const char *reader_place(struct reader *reader, struct source_place origin)
{
	return reader_format(reader, "%s:%u%s%s", origin.file, origin.line,
			     origin.path[0] ? ": " : "", origin.path);
}

void reader_note(struct reader *reader, struct source_place origin, const char *format, ...)
{
	char text[ERROR_MAX], note[2 * ERROR_MAX + 2];

	TEXT_FORMAT_ARGUMENTS(text, format);
	TEXT_FORMAT(note, "%s: %s", reader_place(reader, origin), text);
	reader_has_memory(reader, strv_add(&reader->notes, note) == 0);
}

void reader_fail(struct reader *reader, struct source_place origin, const char *format, ...)
{
	char text[ERROR_MAX];

	if (reader->result < 0)
		return;
	TEXT_FORMAT_ARGUMENTS(text, format);
	reader->result =
		error_set(reader->error, -EINVAL, "%s: %s", reader_place(reader, origin), text);
}

void reader_clear(struct reader *reader)
{
	for (size_t i = 0; i < reader->document_count; i++)
		document_clear(&reader->documents[i]);
	free(reader->documents);
	for (size_t i = 0; i < reader->visit_count; i++) {
		free(reader->visits[i]->children);
		free(reader->visits[i]);
	}
	free(reader->visits);
	strv_clear(&reader->notes);
	strv_clear(&reader->texts);
}

static bool is_there(const struct source_value *source)
{
	return source->node && source->reader->result == 0;
}

static struct source_value absent(const struct source_value *parent)
{
	return (struct source_value){ .reader = parent->reader,
				      .origin = parent->origin,
				      .embedded = parent->embedded };
}

static struct source_value descend(const struct source_value *parent, const struct node *node,
				   uint32_t line, const char *path)
{
	struct reader *reader = parent->reader;
	struct source_value child = absent(parent);
	struct source_visit *visit;

	child.origin.path = path;
	if (!node)
		return child;
	if (!child.embedded)
		child.origin.line = line;
	reader->work += 1 + node->pair_count + node->item_count +
			(node->text ? strlen(node->text) / BYTES_PER_WORK : 0);
	if (reader->work > WORK_MAX)
		source_fail(&child, TOO_MUCH);
	if (reader->result < 0 || node_is_null(node))
		return child;
	visit = malloc(sizeof(*visit));
	if (!visit || ARRAY_APPEND(reader->visits, reader->visit_count, visit) < 0) {
		reader_has_memory(reader, false);
		free(visit);
		return child;
	}
	child.node = node;
	child.visit = visit;
	*visit = (struct source_visit){ .value = child, .parent = parent->visit };
	return child;
}

static size_t child_count(const struct node *node)
{
	return node->pair_count + node->item_count;
}

/* The value of a map's pair, or a list's item. */
static struct source_value child_at(const struct source_value *parent, size_t index)
{
	struct reader *reader = parent->reader;
	struct source_visit *visit = parent->visit;
	const struct node *node = parent->node;
	const char *path = parent->origin.path;
	struct source_value child;

	if (!visit->children)
		visit->children = calloc(child_count(node), sizeof(struct source_visit *));
	if (!reader_has_memory(reader, visit->children))
		return absent(parent);
	if (visit->children[index])
		return visit->children[index]->value;
	if (node->kind == NODE_LIST)
		child = descend(parent, node->items[index], node->items[index]->place.line,
				reader_format(reader, "%s[%zu]", path, index));
	else
		child = descend(parent, node->pairs[index].value,
				node->pairs[index].key->place.line,
				reader_format(reader, "%s%s%.100s", path, path[0] ? "." : "",
					      node->pairs[index].key->text));
	visit->children[index] = child.visit;
	return child;
}

static bool is_settled(const struct source_visit *visit)
{
	return visit && (visit->settled || is_settled(visit->parent));
}

void source_ignore(const struct source_value *source)
{
	if (source->visit)
		source->visit->settled = true;
}

void source_ignore_field(const struct source_value *map, const char *key)
{
	const struct source_value value = source_take(map, key);

	source_ignore(&value);
}

void source_drop(const struct source_value *source, const char *format, ...)
{
	char text[ERROR_MAX];

	if (!source_is_set(source) || source->visit->dropped)
		return;
	TEXT_FORMAT_ARGUMENTS(text, format);
	source_note(source, "not carried over: %s", text);
	source->visit->settled = source->visit->dropped = true;
}

void reader_list_unread(struct reader *reader)
{
	/* The list grows by the children that nobody had reached. */
	for (size_t i = 0; reader->result == 0 && i < reader->visit_count; i++) {
		const struct source_visit *visit = reader->visits[i];

		if (is_settled(visit) || visit->opened)
			continue;
		if (!visit->children)
			source_drop(&visit->value, NO_SUCH_SETTING);
		for (size_t j = 0; visit->children && j < child_count(visit->value.node); j++)
			child_at(&visit->value, j);
	}
}

void source_read_file(struct reader *reader, const char *file, const char *bytes, size_t length,
		      void (*read)(const struct source_value *document, void *context),
		      void *context)
{
	struct document *slot = ARRAY_ADD(reader->documents, reader->document_count);
	struct source_value top = { .reader = reader };
	struct document document;

	if (!reader_has_memory(reader, slot) || reader->result < 0)
		return;
	reader->result = document_parse_all(slot, file, bytes, length, reader->error);
	document = *slot; /* `read` may move the slot */
	top.origin = (struct source_place){ document.file, "", 1 };
	if (!reader->first_file)
		reader->first_file = document.file;
	if (document.root_count == 0)
		source_fail(&top, "the file is empty; expected YAML or JSON");
	for (size_t i = 0; reader->result == 0 && i < document.root_count; i++) {
		const struct node *root = document.roots[i];
		struct source_value source = descend(&top, root, root->place.line, "");

		read(&source, context);
	}
}

struct source_value source_open(const struct source_value *string, bool as_list)
{
	CLEANUP(buffer_clear) struct buffer text = { 0 };
	struct reader *reader = string->reader;
	struct source_value outer = *string;
	struct document *document;

	if (!is_there(string) || string->node->kind != NODE_SCALAR)
		return outer;
	outer.embedded = true;
	/* From here on, its content answers for it. */
	string->visit->opened = true;
	string->visit->settled = false;
	buffer_printf(&text, as_list ? "[%s\n]" : "%s", string->node->text);
	document = ARRAY_ADD(reader->documents, reader->document_count);
	if (!reader_has_memory(reader, document && !text.failed))
		return outer;
	/* JSON may be indented with tabs, which YAML takes only inside the outermost brackets. */
	for (size_t i = 0; i < strspn(buffer_text(&text), " \t\n") && i < BYTES_PER_WORK; i++)
		if (text.data[i] == '\t')
			text.data[i] = ' ';
	reader->result = document_parse(document, reader_place(reader, string->origin),
					buffer_text(&text), text.length, reader->error);
	reader->work += document->node_count;
	return descend(&outer, document->root, 0, string->origin.path);
}

static bool is_kind(const struct source_value *source, enum node_kind kind, const char *expected)
{
	if (is_there(source) && source->node->kind != kind)
		source_fail(source, "this is %s; expected %s", node_describe(source->node).text,
			    expected);
	return is_there(source);
}

struct source_value source_take(const struct source_value *map, const char *key)
{
	for (size_t i = is_kind(map, NODE_MAP, "a map") ? map->node->pair_count : 0; i > 0; i--) {
		struct source_value value;

		if (strcasecmp(map->node->pairs[i - 1].key->text, key) != 0)
			continue;
		value = child_at(map, i - 1);
		if (value.visit)
			value.visit->taken = true;
		return value;
	}
	return absent(map);
}

bool source_next(const struct source_value *map, size_t *index, const char **ret_key,
		 struct source_value *ret)
{
	while (is_kind(map, NODE_MAP, "a map") && *index < map->node->pair_count) {
		*ret_key = map->node->pairs[*index].key->text;
		*ret = child_at(map, (*index)++);
		if (ret->visit && !ret->visit->taken)
			return true;
	}
	return false;
}

void source_leave_rest(const struct source_value *map, const char *reason)
{
	struct source_value rest;
	const char *key;

	for (size_t i = 0; source_next(map, &i, &key, &rest);)
		source_drop(&rest, "%s", reason);
}

size_t source_length(const struct source_value *list)
{
	return is_there(list) ? node_length(list->node) : 0;
}

struct source_value source_at(const struct source_value *list, size_t index)
{
	if (!is_there(list))
		return absent(list);
	return list->node->kind == NODE_LIST ? child_at(list, index) : *list;
}

bool source_is_set(const struct source_value *source)
{
	const struct node *node = source->node;

	return is_there(source) &&
	       (node->item_count || node->pair_count || (node->text && node->text[0]));
}

const char *source_text(const struct source_value *source)
{
	if (!is_kind(source, NODE_SCALAR, "text"))
		return NULL;
	source_ignore(source);
	return source->node->text[0] ? source->node->text : NULL;
}

const char *source_take_text(const struct source_value *map, const char *key)
{
	const struct source_value value = source_take(map, key);

	return source_text(&value);
}

const char *source_need_text(const struct source_value *map, const char *key)
{
	const char *text = source_take_text(map, key);

	if (!text)
		source_fail(map, "%s is missing", key);
	return text ? text : "";
}

bool source_take_bool(const struct source_value *map, const char *key)
{
	const struct source_value value = source_take(map, key);
	const char *text = source_text(&value);
	bool flag = false;

	if (text && !scalar_to_bool(text, &flag))
		source_fail(&value, "this is %s; expected true or false", QUOTED(text));
	return flag;
}

int64_t source_number(const struct source_value *source)
{
	const char *text = source_text(source);
	uint64_t number;

	if (!text)
		return -1;
	if (text_to_u64(text, 10, UINT32_MAX, &number) == 0)
		return (int64_t)number;
	source_fail(source, "this is %s; expected a whole number from 0 to %u", QUOTED(text),
		    UINT32_MAX);
	return -1;
}

static void copy_scalar(const struct node *node, struct json *parent, const char *key)
{
	CLEANUP(json_free) struct json *list = NULL;
	const char *text = node->text;
	char wrapped[64];
	uint64_t number;

	/* JSON's own reader knows what is a number or a boolean. */
	if (!node->plain || !TEXT_FORMAT(wrapped, "[%s]", text) ||
	    !(strchr("-0123456789", text[0]) || text_equal(text, "true") ||
	      text_equal(text, "false")) ||
	    strpbrk(text, ",IN") || json_parse(wrapped, strlen(wrapped), &list, NULL) < 0)
		json_add_text(parent, key, text);
	else if (text[0] == 't' || text[0] == 'f')
		json_add_bool(parent, key, text[0] == 't');
	else if (text_to_u64(text, 10, UINT64_MAX, &number) == 0)
		json_add_u64(parent, key, number);
	else if (text[0] == '-' && text_to_u64(text + 1, 10, INT64_MAX, &number) == 0)
		json_add_i64(parent, key, -(int64_t)number);
	else
		json_add_double(parent, key, strtod(text, NULL));
}

void source_copy(const struct source_value *source, struct json *parent, const char *key)
{
	struct source_value child;
	struct json *container;

	source->reader->work += WORK_PER_COPY;
	if (source->reader->work > WORK_MAX)
		source_fail(source, TOO_MUCH);
	source_ignore(source);
	if (!source->node || !is_there(source)) {
		json_add_null(parent, key);
	} else if (source->node->kind == NODE_SCALAR) {
		copy_scalar(source->node, parent, key);
	} else if (source->node->kind == NODE_MAP) {
		container = json_add_object(parent, key);
		for (size_t i = 0; is_there(source) && i < source->node->pair_count; i++) {
			child = child_at(source, i);
			if (child.node && !child.visit->dropped)
				source_copy(&child, container, source->node->pairs[i].key->text);
		}
	} else {
		container = json_add_array(parent, key);
		for (size_t i = 0; i < source_length(source); i++) {
			child = source_at(source, i);
			source_copy(&child, container, NULL);
		}
	}
}
