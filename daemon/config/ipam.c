/* SPDX-License-Identifier: Apache-2.0 */
#include "config/sections.h"

#include <limits.h>
#include <math.h>

#include "base/buffer.h"
#include "base/json.h"
#include "base/text.h"
#include "ipam/builtin.h"

#define DIGITS "0123456789"

/* JSON's grammar. What else YAML may call a number, such as 010 or 1:30, stays as it was typed. */
static bool is_number(const char *text)
{
	size_t digits;

	text += *text == '-';
	digits = strspn(text, DIGITS);
	if (digits == 0 || (digits > 1 && *text == '0'))
		return false;
	text += digits;
	if (*text == '.') {
		digits = strspn(++text, DIGITS);
		text += digits;
	}
	if (digits > 0 && (*text == 'e' || *text == 'E')) {
		text += text[1] == '+' || text[1] == '-' ? 2 : 1;
		digits = strspn(text, DIGITS);
		text += digits;
	}
	return digits > 0 && !*text;
}

static int add_number(const struct value *value, struct json *parent, const char *key)
{
	const char *text = value->node->text;
	bool fits;

	errno = 0;
	if (strpbrk(text, ".eE")) {
		const double number = strtod(text, NULL);

		fits = isfinite(number);
		json_add_double(parent, key, number);
	} else if (text[0] == '-') {
		const int64_t number = strtoll(text, NULL, 10);

		fits = errno == 0;
		json_add_i64(parent, key, number);
	} else {
		const uint64_t number = strtoull(text, NULL, 10);

		fits = errno == 0;
		json_add_u64(parent, key, number);
	}
	return fits ? 0
		    : value_refuse(
			      value,
			      "the number %s is too large; put it in quotes to pass it as text",
			      QUOTED(text));
}

static int add_node(const struct value *value, struct json *parent, const char *key);

static int add_children(const struct value *value, struct json *container)
{
	const struct node *node = value->node;
	int r = 0;

	for (size_t i = 0; r == 0 && i < node->item_count; i++) {
		const struct value item = value_with(value, node->items[i]);

		r = add_node(&item, container, NULL);
	}
	for (size_t i = 0; r == 0 && i < node->pair_count; i++) {
		const struct value member = value_with(value, node->pairs[i].value);

		r = add_node(&member, container, node->pairs[i].key->text);
	}
	return r;
}

static int add_node(const struct value *value, struct json *parent, const char *key)
{
	const struct node *node = value->node;

	if (node->kind == NODE_LIST)
		return add_children(value, json_add_array(parent, key));
	if (node->kind == NODE_MAP)
		return add_children(value, json_add_object(parent, key));
	if (node->plain && is_number(node->text))
		return add_number(value, parent, key);

	if (node_is_null(node))
		json_add_null(parent, key);
	else if (node->plain && strcasecmp(node->text, "true") == 0)
		json_add_bool(parent, key, true);
	else if (node->plain && strcasecmp(node->text, "false") == 0)
		json_add_bool(parent, key, false);
	else
		json_add_text(parent, key, node->text);
	return 0;
}

/* The type is run as a program in cniPath, so it must not lead out of there. */
static bool is_plugin_name(const char *name)
{
	return name && name[0] && name[0] != '.' && strlen(name) <= NAME_MAX &&
	       !strpbrk(name, "/\\ ") && !scalar_has_control_character(name);
}

static int check_type(const struct value *value, const char *name)
{
	for (size_t i = 0; i < value->node->pair_count; i++) {
		const struct node_pair *pair = &value->node->pairs[i];
		const struct value type = value_with(value, pair->value);

		if (!text_equal(pair->key->text, "type"))
			continue;
		if (!is_plugin_name(name))
			return value_refuse(
				&type,
				"the type of ipam cannot be %s; expected the file name of a plugin in cniPath, such as host-local",
				node_describe(type.node).text);
		if (!text_equal(name, "whereabouts"))
			return 0;
		return value_warn(
			&type,
			"whereabouts' reconciler frees addresses that are not in a pod's Multus annotation, which vfplug does not write; turn the reconciler off");
	}
	return value_refuse(
		value,
		"type is missing in ipam, whose keys are case-sensitive; expected a plugin, such as type: host-local");
}

int config_read_ipam(const struct value *value, void *target)
{
	CLEANUP(json_free) struct json *json = json_new_object();
	CLEANUP(buffer_clear) struct buffer text = { 0 };
	struct settings *settings = target;
	const char *type;
	int r;

	if (value->node->kind != NODE_MAP && !node_is_null(value->node))
		return value_expected(value, "a map, such as {type: dhcp}");
	if (value->node->pair_count == 0)
		return 0;
	r = add_children(value, json);
	if (r < 0)
		return r;
	if (json_format(json, false, &text) < 0)
		return error_no_memory(value->error);
	type = json_get_text(json, "type");
	r = check_type(value, type) ?: scalar_store(value, buffer_text(&text), &settings->ipam);
	if (r == 0 && type && text_equal(type, BUILTIN_TYPE))
		r = config_check_builtin_ipam(value, settings);
	return r;
}
