/* SPDX-License-Identifier: Apache-2.0 */
#include "config/written.h"

#include <ctype.h>

#include "base/buffer.h"
#include "base/json.h"
#include "base/text.h"
#include "config/document.h"
#include "config/scalar.h"

#define DIGITS_MAX 18

enum reading {
	BY_SCHEMA,
	AS_LABELS, /* keys and values are exact text */
	AS_PLUGIN, /* keys are exact, and quotes decide a value's type */
};

static enum reading reading_below(enum reading reading, const char *key)
{
	if (reading != BY_SCHEMA || !key)
		return reading;
	if (node_words_match(key, "ipam"))
		return AS_PLUGIN;
	if (node_words_match(key, "matchLabels") || node_words_match(key, "values"))
		return AS_LABELS;
	return BY_SCHEMA;
}

static bool is_count(const char *text)
{
	const size_t digits = strspn(text, "0123456789");

	return digits > 0 && digits <= DIGITS_MAX && !text[digits] && (text[0] != '0' || !text[1]);
}

static void add_scalar(struct json *parent, const char *key, const struct node *node,
		       enum reading reading)
{
	const bool typed = reading == AS_PLUGIN ? node->plain
						: reading == BY_SCHEMA &&
							  !(key && node_words_match(key, "name"));

	if (typed && node_is_null(node))
		json_add_null(parent, key);
	else if (typed && is_count(node->text))
		json_add_u64(parent, key, strtoull(node->text, NULL, 10));
	else if (typed && (text_equal(node->text, "true") || text_equal(node->text, "false")))
		json_add_bool(parent, key, node->text[0] == 't');
	else
		json_add_text(parent, key, node->text);
}

static void add_node(struct json *parent, const char *key, const struct node *node,
		     enum reading reading)
{
	struct json *container;

	reading = reading_below(reading, key);
	if (node->kind == NODE_SCALAR) {
		add_scalar(parent, key, node, reading);
		return;
	}
	container = (node->kind == NODE_LIST ? json_add_array : json_add_object)(parent, key);
	for (size_t i = 0; i < node->item_count; i++)
		add_node(container, NULL, node->items[i], reading);
	for (size_t i = 0; i < node->pair_count; i++)
		add_node(container, node->pairs[i].key->text, node->pairs[i].value, reading);
}

/* Its key is NULL if there is none. */
static struct json_member find_member(const struct json *object, const char *key,
				      enum reading reading)
{
	for (struct json_member member = { 0 }; json_next(object, &member);)
		if ((reading == BY_SCHEMA ? node_words_match : text_equal)(member.key, key))
			return member;
	return (struct json_member){ 0 };
}

static bool is_plain_setting(const char *key)
{
	static const char *const others[] = { "metrics",  "sources", "pools",
					      "policies", "nodes",   "nodeSelector" };

	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		if (node_words_match(key, others[i]))
			return false;
	return true;
}

/* Those of a section, or with NULL of the top. A later file replaces each as a whole. */
static void add_settings(struct json *top, const char *section, const struct document *documents,
			 size_t count)
{
	struct json *target = section ? json_add_object(top, section) : top;

	for (size_t i = 0; i < count; i++) {
		const struct node *root = documents[i].root;
		const struct node *map = section ? node_get(root, section) : root;

		for (size_t j = 0; map && j < map->pair_count; j++) {
			const char *key = map->pairs[j].key->text;

			if (section || is_plain_setting(key))
				add_node(target, find_member(target, key, BY_SCHEMA).key ?: key,
					 map->pairs[j].value, BY_SCHEMA);
		}
	}
}

/* Leases store what these make, so it must stay the same from release to release. */

static uint64_t mix(uint64_t hash, uint64_t value)
{
	hash = (hash ^ value) * UINT64_C(0x9e3779b97f4a7c15);
	return hash ^ hash >> 29;
}

static uint64_t hash_text(uint64_t hash, const char *text, bool as_word)
{
	for (; *text; text++)
		if (!as_word)
			hash = mix(hash, (unsigned char)*text);
		else if (*text != '_' && *text != '-')
			hash = mix(hash, (uint64_t)tolower((unsigned char)*text));
	return hash;
}

static uint64_t hash_scalar(const struct json *value, enum reading reading)
{
	const char *text = json_text(value);
	bool flag = json_is_true(value);
	uint64_t number;

	if (!value)
		return mix('0', 0);
	if (json_to_u64(value, UINT64_MAX, &number) == 0)
		return mix(mix('#', 0), number);
	if (text && !(reading == BY_SCHEMA && scalar_to_bool(text, &flag)))
		return hash_text(mix('"', 0), text, false);
	return mix(mix('?', 0), flag);
}

static uint64_t hash_value(const struct json *value, enum reading reading)
{
	uint64_t hash = mix(json_is_array(value) ? '[' : '{', 0);

	if (!json_is_array(value) && !json_is_object(value))
		return hash_scalar(value, reading);
	if (reading == BY_SCHEMA && json_length(value) == 1)
		return hash_value(json_at(value, 0), reading);
	for (struct json_member member = { 0 }; json_next(value, &member);) {
		const uint64_t own = hash_value(member.value, reading_below(reading, member.key));

		/* A sum, in which order does not count. */
		if (member.key)
			hash += hash_text(mix(own, ':'), member.key, reading == BY_SCHEMA);
		else
			hash = mix(mix(hash, ','), own);
	}
	return hash;
}

int written_keep(const struct draft *draft, const struct document *documents, size_t count)
{
	CLEANUP(json_free) struct json *top = json_new_object();
	CLEANUP(buffer_clear) struct buffer text = { 0 };
	struct config *config = draft->config;
	struct json *pools, *policies;

	add_settings(top, "metrics", documents, count);
	add_settings(top, "sources", documents, count);
	add_settings(top, NULL, documents, count);
	pools = json_add_array(top, "pools");
	policies = json_add_array(top, "policies");
	for (size_t i = 0; i < draft->pool_count; i++)
		add_node(pools, NULL, draft->pools[i], BY_SCHEMA);
	for (size_t i = 0; i < draft->policy_count; i++)
		add_node(policies, NULL, draft->policies[i], BY_SCHEMA);
	if (json_format(top, false, &text) < 0)
		return -ENOMEM;
	for (size_t i = 0; i < config->policy_count; i++) {
		const struct json_member interfaces =
			find_member(json_at(policies, i), "interfaces", BY_SCHEMA);

		config->policies[i].hash = hash_value(interfaces.value, BY_SCHEMA) ?: 1;
	}
	config->hash = hash_value(top, BY_SCHEMA);
	config->written = TAKE_PTR(text.data);
	return 0;
}

/* Comparing. A side that is NULL is not written, unlike one whose value is. */

static void add_change(struct json *changes, const char *path, const struct json_member *old,
		       const struct json_member *new)
{
	struct json *change = json_add_object(changes, NULL);

	json_add_text(change, "path", path);
	if (old)
		json_add_shared(change, "from", old->value);
	if (new)
		json_add_shared(change, "to", new->value);
}

static void compare(struct json *changes, const char *path, const struct json_member *old,
		    const struct json_member *new, enum reading reading);

static void compare_maps(struct json *changes, const char *path, const struct json *old,
			 const struct json *new, enum reading reading)
{
	const char *dot = path[0] ? "." : "";
	char below[1024];

	for (struct json_member member = { 0 }; json_next(old, &member);) {
		const struct json_member other = find_member(new, member.key, reading);

		TEXT_FORMAT(below, "%s%s%s", path, dot, member.key);
		compare(changes, below, &member, other.key ? &other : NULL,
			reading_below(reading, member.key));
	}
	for (struct json_member member = { 0 }; json_next(new, &member);) {
		TEXT_FORMAT(below, "%s%s%s", path, dot, member.key);
		if (!find_member(old, member.key, reading).key)
			add_change(changes, below, NULL, &member);
	}
}

static const char *name_of(const struct json *entry)
{
	return json_text(find_member(entry, "name", BY_SCHEMA).value) ?: "";
}

/* Its count is 0 if there is none. */
static struct json_member find_entry(const struct json *list, const char *name)
{
	for (struct json_member member = { 0 }; json_next(list, &member);)
		if (text_equal(name_of(member.value), name))
			return member;
	return (struct json_member){ 0 };
}

static void add_names(struct json *change, const char *key, const struct json *list)
{
	struct json *names = json_add_array(change, key);

	for (size_t i = 0; i < json_length(list); i++)
		json_add_text(names, NULL, name_of(json_at(list, i)));
}

/* The first pool that selects a device gets it, and policies name interfaces in their order. */
static void compare_named(struct json *changes, const char *path, const struct json *old,
			  const struct json *new)
{
	bool reordered = false;
	char below[1024];
	size_t last = 0;

	for (struct json_member member = { 0 }; json_next(old, &member);) {
		const struct json_member other = find_entry(new, name_of(member.value));

		TEXT_FORMAT(below, "%s[%s]", path, name_of(member.value));
		compare(changes, below, &member, other.count ? &other : NULL, BY_SCHEMA);
		reordered |= other.count && other.count < last;
		last = other.count ?: last;
	}
	for (struct json_member member = { 0 }; json_next(new, &member);) {
		TEXT_FORMAT(below, "%s[%s]", path, name_of(member.value));
		if (!find_entry(old, name_of(member.value)).count)
			add_change(changes, below, NULL, &member);
	}
	if (reordered) {
		struct json *change = json_add_object(changes, NULL);

		json_add_text(change, "path", path);
		add_names(change, "from", old);
		add_names(change, "to", new);
	}
}

static void compare_lists(struct json *changes, const char *path, const struct json *old,
			  const struct json *new, enum reading reading)
{
	for (size_t i = 0; i < json_length(old); i++) {
		char below[1024];

		TEXT_FORMAT(below, "%s[%zu]", path, i);
		compare(changes, below, &(struct json_member){ .value = json_at(old, i) },
			&(struct json_member){ .value = json_at(new, i) }, reading);
	}
}

static void compare(struct json *changes, const char *path, const struct json_member *old,
		    const struct json_member *new, enum reading reading)
{
	if (new &&hash_value(old->value, reading) == hash_value(new->value, reading))
		return;
	if (new && (text_equal(path, "pools") || text_equal(path, "policies")))
		compare_named(changes, path, old->value, new->value);
	else if (new &&json_is_object(old->value) && json_is_object(new->value))
		compare_maps(changes, path, old->value, new->value, reading);
	else if (new &&json_length(old->value) > 0 &&
		 json_length(old->value) == json_length(new->value))
		compare_lists(changes, path, old->value, new->value, reading);
	else
		add_change(changes, path, old, new);
}

int written_compare(const char *old, const char *new, struct json *changes)
{
	CLEANUP(json_free) struct json *from = NULL;
	CLEANUP(json_free) struct json *to = NULL;

	if (json_parse(old, strlen(old), &from, NULL) < 0 ||
	    json_parse(new, strlen(new), &to, NULL) < 0)
		return -ENOMEM;
	compare_maps(changes, "", from, to, BY_SCHEMA);
	return 0;
}
