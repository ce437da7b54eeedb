/* SPDX-License-Identifier: Apache-2.0 */
#include "base/json.h"

#include <json-c/json.h>
#include <json-c/json_visit.h>
#include <limits.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/labels.h"
#include "base/strv.h"
#include "base/text.h"

#define DEPTH_MAX 64

static struct json_object *raw(const struct json *json)
{
	return (struct json_object *)json;
}

static void tokener_free(struct json_tokener **tokener)
{
	if (*tokener)
		json_tokener_free(*tokener);
}

static int tokenize(const char *text, size_t length, int flags, struct json **ret,
		    struct error *error)
{
	CLEANUP(tokener_free) struct json_tokener *tokener = json_tokener_new_ex(DEPTH_MAX);
	CLEANUP(json_free) struct json *json = NULL;
	enum json_tokener_error status;
	size_t end;

	if (!tokener)
		return error_no_memory(error);
	if (length > INT_MAX)
		return error_set(error, -EBADMSG, "not valid JSON: too long");
	json_tokener_set_flags(tokener, flags);
	json = (struct json *)json_tokener_parse_ex(tokener, text, (int)length);
	status = json_tokener_get_error(tokener);
	end = json_tokener_get_parse_end(tokener);
	if (status == json_tokener_continue)
		return error_set(error, -EBADMSG, "not valid JSON: it ends too early");
	if (status != json_tokener_success || end < length)
		return error_set(error, -EBADMSG, "not valid JSON: %s at byte %zu",
				 status ? json_tokener_error_desc(status) : "unexpected character",
				 end + 1);
	if (!json_is_object(json) && !json_is_array(json))
		return error_set(error, -EBADMSG, "not a JSON object or array");
	*ret = TAKE_PTR(json);
	return 0;
}

static bool is_ascii(const char *text, size_t length)
{
	for (size_t i = 0; i < length; i++)
		if ((unsigned char)text[i] >= 0x80)
			return false;
	return true;
}

/* The strict mode of json-c 0.18 takes every byte above ASCII for a control character. So a copy
 * without them is held to the grammar, and the text itself is then read leniently. */
int json_parse(const char *text, size_t length, struct json **ret, struct error *error)
{
	CLEANUP(pointer_free) char *masked = NULL;
	CLEANUP(json_free) struct json *trial = NULL;
	int r;

	if (is_ascii(text, length))
		return tokenize(text, length, JSON_TOKENER_STRICT, ret, error);
	masked = malloc(length);
	if (!masked)
		return error_no_memory(error);
	for (size_t i = 0; i < length; i++)
		masked[i] = (unsigned char)text[i] < 0x80 ? text[i] : '~';
	r = tokenize(masked, length, JSON_TOKENER_STRICT, &trial, error);
	json_free(&trial);
	return r < 0 ? r : tokenize(text, length, 0, ret, error);
}

static bool is_incomplete(struct json_object *value)
{
	return value && json_object_get_userdata(value) == value;
}

/* The prototype is json-c's. */
static int find_incomplete(struct json_object *value, int flags, struct json_object *parent,
			   const char *key,
			   size_t *index, // NOLINT(readability-non-const-parameter)
			   void *userdata)
{
	(void)flags, (void)parent, (void)key, (void)index, (void)userdata;
	return is_incomplete(value) ? JSON_C_VISIT_RETURN_ERROR : JSON_C_VISIT_RETURN_CONTINUE;
}

bool json_is_complete(const struct json *json)
{
	return json && json_c_visit(raw(json), 0, find_incomplete, NULL) == 0;
}

int json_format(const struct json *json, bool pretty, struct buffer *buffer)
{
	const int flags = JSON_C_TO_STRING_NOSLASHESCAPE |
			  (pretty ? JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED : 0);
	const char *text;

	if (!json_is_complete(json))
		return -ENOMEM;
	text = json_object_to_json_string_ext(raw(json), flags);
	if (!text)
		return -ENOMEM;
	buffer_add_text(buffer, text);
	return buffer->failed ? -ENOMEM : 0;
}

void json_free(struct json **json)
{
	json_object_put(raw(*json));
	*json = NULL;
}

struct json *json_new_object(void)
{
	return (struct json *)json_object_new_object();
}

struct json *json_new_array(void)
{
	return (struct json *)json_object_new_array();
}

static void mark_incomplete(struct json *parent)
{
	if (parent)
		json_object_set_userdata(raw(parent), parent, NULL);
}

static bool insert(struct json *parent, const char *key, struct json *value)
{
	if (parent && (key ? json_object_object_add(raw(parent), key, raw(value))
			   : json_object_array_add(raw(parent), raw(value))) == 0)
		return true;
	mark_incomplete(parent);
	return false;
}

struct json *json_add(struct json *parent, const char *key, struct json *value)
{
	if (!value)
		mark_incomplete(parent);
	else if (!insert(parent, key, value))
		json_free(&value);
	return value;
}

void json_add_shared(struct json *parent, const char *key, const struct json *value)
{
	if (insert(parent, key, (struct json *)value))
		json_object_get(raw(value));
}

struct json *json_add_object(struct json *parent, const char *key)
{
	return json_add(parent, key, json_new_object());
}

struct json *json_add_array(struct json *parent, const char *key)
{
	return json_add(parent, key, json_new_array());
}

void json_add_text(struct json *parent, const char *key, const char *text)
{
	CLEANUP(buffer_clear) struct buffer valid = { 0 };

	if (!text)
		return;
	text_add_utf8(&valid, text);
	json_add(parent, key,
		 valid.failed ? NULL : (struct json *)json_object_new_string(buffer_text(&valid)));
}

void json_add_u64(struct json *parent, const char *key, uint64_t value)
{
	json_add(parent, key, (struct json *)json_object_new_uint64(value));
}

void json_add_i64(struct json *parent, const char *key, int64_t value)
{
	json_add(parent, key, (struct json *)json_object_new_int64(value));
}

void json_add_double(struct json *parent, const char *key, double value)
{
	json_add(parent, key, (struct json *)json_object_new_double(value));
}

void json_add_bool(struct json *parent, const char *key, bool value)
{
	json_add(parent, key, (struct json *)json_object_new_boolean(value));
}

void json_add_nonzero(struct json *parent, const char *key, uint64_t value)
{
	if (value)
		json_add_u64(parent, key, value);
}

void json_add_flag(struct json *parent, const char *key, bool value)
{
	if (value)
		json_add_bool(parent, key, true);
}

void json_add_null(struct json *parent, const char *key)
{
	insert(parent, key, NULL);
}

void json_add_strv(struct json *parent, const char *key, const struct strv *strv)
{
	struct json *array = json_add_array(parent, key);

	for (size_t i = 0; i < strv->count; i++)
		json_add_text(array, NULL, strv->items[i]);
}

void json_add_labels(struct json *parent, const char *key, const struct labels *labels)
{
	struct json *object = json_add_object(parent, key);

	for (size_t i = 0; i < labels->count; i++)
		json_add_text(object, labels->items[i].key, labels->items[i].value);
}

bool json_equal(const struct json *a, const struct json *b)
{
	return json_object_equal(raw(a), raw(b));
}

bool json_is_object(const struct json *json)
{
	return json_object_is_type(raw(json), json_type_object);
}

bool json_is_array(const struct json *json)
{
	return json_object_is_type(raw(json), json_type_array);
}

const struct json *json_get(const struct json *object, const char *key)
{
	return (const struct json *)json_object_object_get(raw(object), key);
}

size_t json_length(const struct json *array)
{
	return json_is_array(array) ? json_object_array_length(raw(array)) : 0;
}

const struct json *json_at(const struct json *array, size_t index)
{
	if (index >= json_length(array))
		return NULL;
	return (const struct json *)json_object_array_get_idx(raw(array), index);
}

bool json_next(const struct json *parent, struct json_member *member)
{
	const struct lh_entry *entry = member->place;

	if (!json_is_object(parent)) {
		member->value = json_at(parent, member->count);
		return member->count++ < json_length(parent);
	}
	entry = entry ? entry->next : json_object_get_object(raw(parent))->head;
	if (entry)
		*member = (struct json_member){ entry->k, entry->v, member->count + 1, entry };
	return entry;
}

const char *json_text(const struct json *json)
{
	const char *text;

	if (!json_object_is_type(raw(json), json_type_string))
		return NULL;
	text = json_object_get_string(raw(json));
	return strlen(text) == (size_t)json_object_get_string_len(raw(json)) ? text : NULL;
}

bool json_is_bool(const struct json *json)
{
	return json_object_is_type(raw(json), json_type_boolean);
}

bool json_is_true(const struct json *json)
{
	return json_is_bool(json) && json_object_get_boolean(raw(json));
}

int json_to_u64(const struct json *json, uint64_t max, uint64_t *ret)
{
	if (!json_object_is_type(raw(json), json_type_int) ||
	    json_object_get_int64(raw(json)) < 0 || json_object_get_uint64(raw(json)) > max)
		return -EINVAL;
	*ret = json_object_get_uint64(raw(json));
	return 0;
}

int json_to_u32(const struct json *json, uint32_t *ret)
{
	uint64_t value;
	const int r = json_to_u64(json, UINT32_MAX, &value);

	if (r == 0)
		*ret = (uint32_t)value;
	return r;
}

int json_to_chars(const struct json *json, char *target, size_t size)
{
	const char *text = json_text(json);

	if (!text || strlen(text) >= size || !text_is_utf8(text))
		return -EINVAL;
	memcpy(target, text, strlen(text) + 1);
	return 0;
}

int json_to_strv(const struct json *array, struct strv *strv)
{
	if (array && !json_is_array(array))
		return -EINVAL;
	for (size_t i = 0; i < json_length(array); i++) {
		const char *text = json_text(json_at(array, i));
		const int r = text ? strv_add(strv, text) : -EINVAL;

		if (r < 0)
			return r;
	}
	return 0;
}

int json_to_labels(const struct json *object, struct labels *labels)
{
	/* An object has each key once. */
	int (*const add)(struct labels *, const char *, const char *) =
		labels->count ? labels_set : labels_append;
	int r = object && !json_is_object(object) ? -EINVAL : 0;

	for (struct json_member member = { 0 }; r == 0 && json_next(object, &member);) {
		const char *text = json_text(member.value);

		if (member.count > LABELS_MAX)
			return -E2BIG;
		r = text ? add(labels, member.key, text) : -EINVAL;
	}
	return r;
}
