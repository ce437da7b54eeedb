/* SPDX-License-Identifier: Apache-2.0 */
#include "config/document.h"

#include <yaml.h>

#include "base/array.h"
#include "base/buffer.h"
#include "base/text.h"
#include "config/input.h"
#include "config/lookup.h"
#include "config/node.h"

#define DEPTH_MAX 32U
#define NODES_MAX 1000000U
/* Few nodes can still stand for much text, through aliases of one long scalar. */
#define TEXT_MAX (32U * 1024 * 1024)

struct extent {
	size_t nodes;
	size_t bytes;
};

struct sized_node {
	struct node node;
	struct extent extent; /* with aliases expanded; zero until the node has ended */
	uint32_t height; /* levels of lists and maps */
};

struct parser {
	yaml_parser_t yaml;
	yaml_event_t event;
	const char *text;
	struct document *document;
	struct lookup anchors;
	struct extent total;
	bool several; /* documents are accepted */
	struct error *error;
};

static int parse_node(struct parser *parser, uint32_t depth, const struct node **ret);

static void parser_clear(struct parser *parser)
{
	yaml_event_delete(&parser->event);
	yaml_parser_delete(&parser->yaml);
	lookup_clear(&parser->anchors);
}

static struct place place_of(const struct parser *parser, yaml_mark_t mark)
{
	return (struct place){ parser->document->file, mark.line + 1, mark.column + 1 };
}

static struct place here(const struct parser *parser)
{
	return place_of(parser, parser->event.start_mark);
}

static const char *syntax_advice(const char *context)
{
	if (strstr(context, "alias") || strstr(context, "anchor") || strstr(context, "next token"))
		return "put quotes around text that starts with * & @ ` or %";
	if (strstr(context, "quoted"))
		return "close the quotes, and use single ones around a backslash";
	if (strstr(context, "flow"))
		return "close each [ and {, put commas between entries, and quote text that has : [ ] { or }";
	return "line up the keys of a map, put a space after each : and -, and quote text that has \": \" or starts with [";
}

/* Pasted text often breaks the syntax only some way on, so this looks two lines back. */
static int refuse_pasted(const struct parser *parser, uint32_t line)
{
	static const struct {
		const char *text;
		const char *message;
	} pasted[] = {
		{ "\xc2\xa0", "this is a no-break space; replace it with a plain one" },
		{ "```", "this is a Markdown fence; remove the line" },
		{ "// ", "// does not start a comment; use #" },
	};
	const char *start = input_line(parser->text, line > 2 ? line - 2 : 1);
	const char *end = input_line(parser->text, (size_t)line + 1);

	for (size_t i = 0; i < ARRAY_SIZE(pasted); i++) {
		const char *found = strstr(start, pasted[i].text);

		if (found && found < end)
			return place_refuse(input_place(parser->document->file, parser->text,
							(size_t)(found - parser->text)),
					    parser->error, "%s", pasted[i].message);
	}
	return 0;
}

static int refuse_syntax(const struct parser *parser)
{
	const yaml_parser_t *yaml = &parser->yaml;
	const struct place place = place_of(parser, yaml->problem_mark);

	if (yaml->error == YAML_MEMORY_ERROR || !yaml->problem)
		return error_no_memory(parser->error);
	if (yaml->error == YAML_READER_ERROR)
		return place_refuse(input_place(place.file, parser->text, yaml->problem_offset),
				    parser->error, "%s; only printable text is accepted",
				    yaml->problem);
	if (yaml->error == YAML_SCANNER_ERROR && !yaml->flow_level &&
	    input_has_tab(parser->text, place))
		return place_refuse(place, parser->error,
				    "a tab is not allowed here; indent with spaces");
	if (refuse_pasted(parser, place.line) < 0)
		return -EINVAL;
	if (!yaml->context)
		return place_refuse(place, parser->error, "not valid YAML: %s; %s", yaml->problem,
				    syntax_advice(""));
	return place_refuse(place, parser->error, "not valid YAML: %s %s from line %zu; %s",
			    yaml->problem, yaml->context, yaml->context_mark.line + 1,
			    syntax_advice(yaml->context));
}

static int advance(struct parser *parser)
{
	yaml_event_delete(&parser->event);
	return yaml_parser_parse(&parser->yaml, &parser->event) ? 0 : refuse_syntax(parser);
}

static int account(struct parser *parser, struct extent extent)
{
	parser->total.nodes += extent.nodes;
	parser->total.bytes += extent.bytes;
	if (parser->total.nodes > NODES_MAX)
		return place_refuse(
			here(parser), parser->error,
			"too many nodes; the limit is 1,000,000 once aliases are expanded");
	if (parser->total.bytes > TEXT_MAX)
		return place_refuse(here(parser), parser->error,
				    "too much text; the limit is 32 MiB once aliases are expanded");
	return 0;
}

static int refuse_depth(const struct parser *parser, struct place place)
{
	return place_refuse(place, parser->error, "nested too deeply; the limit is %u levels",
			    DEPTH_MAX);
}

static bool is_standard_tag(const char *tag)
{
	static const char *const names[] = { "str",  "int", "float", "bool",
					     "null", "seq", "map",   "merge" };
	const char *name = text_after(tag, "tag:yaml.org,2002:");

	for (size_t i = 0; name && i < ARRAY_SIZE(names); i++)
		if (text_equal(name, names[i]))
			return true;
	return false;
}

static int begin_node(struct parser *parser, struct sized_node *sized, enum node_kind kind,
		      const yaml_char_t *anchor, const yaml_char_t *tag)
{
	sized->node = (struct node){ .kind = kind, .place = here(parser) };
	if (tag && !is_standard_tag((const char *)tag))
		return place_refuse(
			here(parser), parser->error,
			"the tag %s is not supported; put quotes around text that starts with !",
			QUOTED((const char *)tag));
	if (anchor && lookup_set(&parser->anchors, (const char *)anchor, sized) < 0)
		return error_no_memory(parser->error);
	return account(parser, (struct extent){ .nodes = 1 });
}

static int parse_scalar(struct parser *parser, struct sized_node *sized)
{
	const typeof(parser->event.data.scalar) *scalar = &parser->event.data.scalar;
	const char *text = (const char *)scalar->value;
	const int r = begin_node(parser, sized, NODE_SCALAR, scalar->anchor, scalar->tag);

	if (r < 0)
		return r;
	if (strlen(text) != scalar->length)
		return place_refuse(here(parser), parser->error,
				    "the text holds a NUL character; remove it");
	sized->node.text = strdup(text);
	if (!sized->node.text)
		return error_no_memory(parser->error);
	sized->node.plain = scalar->tag ? !text_equal((const char *)scalar->tag, YAML_STR_TAG)
					: scalar->style == YAML_PLAIN_SCALAR_STYLE;
	return account(parser, (struct extent){ .bytes = scalar->length });
}

static void cover(struct sized_node *parent, const struct node *child)
{
	const uint32_t height = ((const struct sized_node *)child)->height + 1;

	if (height > parent->height)
		parent->height = height;
}

static int parse_list(struct parser *parser, uint32_t depth, struct sized_node *list)
{
	int r = begin_node(parser, list, NODE_LIST, parser->event.data.sequence_start.anchor,
			   parser->event.data.sequence_start.tag);

	list->height = 1;
	while (r == 0 && (r = advance(parser)) == 0 &&
	       parser->event.type != YAML_SEQUENCE_END_EVENT) {
		const struct node **item = ARRAY_ADD(list->node.items, list->node.item_count);

		if (!item)
			return error_no_memory(parser->error);
		r = parse_node(parser, depth + 1, item);
		if (r == 0)
			cover(list, *item);
	}
	return r;
}

static int add_pair(struct parser *parser, struct sized_node *map, struct lookup *keys,
		    const struct node_pair *pair)
{
	if (ARRAY_APPEND(map->node.pairs, map->node.pair_count, *pair) < 0 ||
	    lookup_set(keys, pair->key->text, pair->key) < 0)
		return error_no_memory(parser->error);
	cover(map, pair->value);
	return 0;
}

static int merge(struct parser *parser, struct sized_node *map, struct lookup *keys,
		 const struct node_pair *sources)
{
	for (size_t i = 0; i < node_length(sources->value); i++) {
		const struct node *source = node_at(sources->value, i);

		if (source->kind != NODE_MAP)
			return place_refuse(sources->key->place, parser->error,
					    "cannot merge %s; << takes a map or a list of maps",
					    node_describe(source).text);
		for (size_t j = 0; j < source->pair_count; j++)
			if (!lookup_get(keys, source->pairs[j].key->text) &&
			    add_pair(parser, map, keys, &source->pairs[j]) < 0)
				return -ENOMEM;
	}
	return 0;
}

static int parse_pair(struct parser *parser, uint32_t depth, const struct lookup *keys,
		      struct node_pair *pair)
{
	const struct node *earlier;
	int r = parse_node(parser, depth, &pair->key);

	if (r < 0)
		return r;
	if (pair->key->kind != NODE_SCALAR)
		return place_refuse(pair->key->place, parser->error,
				    "%s is used as a key; keys are text, and {{ }} is not expanded",
				    node_describe(pair->key).text);
	earlier = lookup_get(keys, pair->key->text);
	if (earlier)
		return place_refuse(here(parser), parser->error,
				    "duplicate key %s, first on line %u; write each key once%s",
				    QUOTED(earlier->text), earlier->place.line,
				    parser->several && depth == 1
					    ? ", or put a line with --- between two objects"
					    : "");
	r = advance(parser);
	return r < 0 ? r : parse_node(parser, depth, &pair->value);
}

static int parse_map(struct parser *parser, uint32_t depth, struct sized_node *map)
{
	CLEANUP(lookup_clear) struct lookup keys = { 0 };
	struct node_pair sources = { 0 };
	int r = begin_node(parser, map, NODE_MAP, parser->event.data.mapping_start.anchor,
			   parser->event.data.mapping_start.tag);

	map->height = 1;
	while (r == 0 && (r = advance(parser)) == 0 &&
	       parser->event.type != YAML_MAPPING_END_EVENT) {
		struct node_pair pair = { .origin = &map->node };

		r = parse_pair(parser, depth + 1, &keys, &pair);
		if (r < 0)
			return r;
		if (!pair.key->plain || !text_equal(pair.key->text, "<<"))
			r = add_pair(parser, map, &keys, &pair);
		else if (!sources.key)
			sources = pair;
		else
			r = place_refuse(
				pair.key->place, parser->error,
				"duplicate key \"<<\"; merge several maps as <<: [*a, *b]");
	}
	return r == 0 && sources.key ? merge(parser, map, &keys, &sources) : r;
}

static int parse_alias(struct parser *parser, const struct node **ret)
{
	const char *name = (const char *)parser->event.data.alias.anchor;
	const struct sized_node *target = lookup_get(&parser->anchors, name);

	if (!target)
		return place_refuse(
			here(parser), parser->error,
			"there is no anchor %s before this alias; put quotes around a glob that starts with *",
			QUOTED(name));
	if (target->extent.nodes == 0)
		return place_refuse(
			here(parser), parser->error,
			"the alias %s is inside its own anchor; an alias must follow the value that it repeats",
			QUOTED(name));
	*ret = &target->node;
	return account(parser, target->extent);
}

/* Starts at the node's first event and stops at its last. `depth` levels are open around it. */
static int parse_node(struct parser *parser, uint32_t depth, const struct node **ret)
{
	const yaml_event_type_t type = parser->event.type;
	const struct extent before = parser->total;
	struct sized_node **slot, *sized;
	int r;

	if (type == YAML_ALIAS_EVENT)
		return parse_alias(parser, ret);
	if (type != YAML_SCALAR_EVENT && depth == DEPTH_MAX)
		return refuse_depth(parser, here(parser));
	slot = ARRAY_ADD(parser->document->nodes, parser->document->node_count);
	if (!slot || !(*slot = calloc(1, sizeof(**slot))))
		return error_no_memory(parser->error);
	sized = *slot;

	if (type == YAML_SCALAR_EVENT)
		r = parse_scalar(parser, sized);
	else if (type == YAML_SEQUENCE_START_EVENT)
		r = parse_list(parser, depth, sized);
	else
		r = parse_map(parser, depth, sized);
	if (r < 0)
		return r;
	if (depth + sized->height > DEPTH_MAX)
		return refuse_depth(parser, sized->node.place);
	sized->extent.nodes = parser->total.nodes - before.nodes;
	sized->extent.bytes = parser->total.bytes - before.bytes;
	*ret = &sized->node;
	return 0;
}

/* libyaml takes quadratic time over these before it gives an event, and no own tag is of use. */
static int refuse_tag_directives(const struct parser *parser)
{
	const char *text = parser->text;

	/* YAML also has line breaks outside ASCII. */
	for (const char *at = text; (at = strchr(at, '%')); at++)
		if (text_after(at, "%TAG") &&
		    (at == text || at[-1] == '\n' || (unsigned char)at[-1] >= 0x80))
			return place_refuse(
				input_place(parser->document->file, text, (size_t)(at - text)),
				parser->error, "%%TAG is not supported; remove the line");
	return 0;
}

static int parse_stream(struct parser *parser)
{
	int r;

	while ((r = advance(parser)) == 0 && parser->event.type != YAML_STREAM_END_EVENT) {
		const struct place start = here(parser);
		const struct node *root = NULL;

		if (parser->event.type != YAML_DOCUMENT_START_EVENT)
			continue;
		if ((r = advance(parser)) < 0 || (r = parse_node(parser, 0, &root)) < 0)
			return r;
		if (node_is_null(root))
			continue;
		if (parser->several) {
			if (ARRAY_APPEND(parser->document->roots, parser->document->root_count,
					 root) < 0)
				return error_no_memory(parser->error);
			continue;
		}
		if (parser->document->root)
			return place_refuse(
				start, parser->error,
				"a second YAML document starts here; a file holds one, so join them or move this one to conf.d");
		parser->document->root = root;
	}
	return r;
}

static int parse_file(struct document *document, const char *file, const char *bytes, size_t length,
		      bool several, struct error *error)
{
	CLEANUP(buffer_clear) struct buffer text = { 0 };
	CLEANUP(parser_clear) struct parser parser = { .document = document, .error = error };
	const int r = input_decode(file, bytes, length, &text, error);

	if (r < 0)
		return r;
	if (text_replace(&document->file, file) < 0 || !yaml_parser_initialize(&parser.yaml))
		return error_no_memory(error);
	parser.several = several;
	parser.text = buffer_text(&text);
	yaml_parser_set_input_string(&parser.yaml, (const unsigned char *)parser.text, text.length);
	return refuse_tag_directives(&parser) < 0 ? -EINVAL : parse_stream(&parser);
}

int document_parse(struct document *document, const char *file, const char *bytes, size_t length,
		   struct error *error)
{
	return parse_file(document, file, bytes, length, false, error);
}

int document_parse_all(struct document *document, const char *file, const char *bytes,
		       size_t length, struct error *error)
{
	return parse_file(document, file, bytes, length, true, error);
}

void document_clear(struct document *document)
{
	for (size_t i = 0; i < document->node_count && document->nodes[i]; i++) {
		struct node *node = &document->nodes[i]->node;

		free(node->text);
		free(node->items);
		free(node->pairs);
		free(document->nodes[i]);
	}
	free(document->nodes);
	free(document->roots);
	free(document->file);
	*document = (struct document){ 0 };
}
