/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct buffer;
struct error;
struct labels;
struct strv;

/* A JSON value. Every function accepts NULL for one, and JSON's null reads as NULL. */
struct json;

struct json_member {
	const char *key; /* NULL in an array */
	const struct json *value;
	size_t count; /* of the members up to here, with this one */
	const void *place;
};

/* The whole text must be one object or array. -EBADMSG, with the place in the message. */
int json_parse(const char *text, size_t length, struct json **ret, struct error *error);
/* Appends the value on one line, or indented. -ENOMEM if anything could not be added to it. */
int json_format(const struct json *json, bool pretty, struct buffer *buffer);
/* Whether all that was added to it is there. */
bool json_is_complete(const struct json *json);
void json_free(struct json **json);

/* Building. With a NULL key these append to an array. Running out of memory is remembered in the
 * parent, for json_format() to report. Broken UTF-8 becomes U+FFFD, and a NULL text is left out. */
struct json *json_new_object(void);
struct json *json_new_array(void);
/* Takes ownership of the value and returns it, borrowed. */
struct json *json_add(struct json *parent, const char *key, struct json *value);
/* The value, which may be null, stays its owner's too. */
void json_add_shared(struct json *parent, const char *key, const struct json *value);
struct json *json_add_object(struct json *parent, const char *key);
struct json *json_add_array(struct json *parent, const char *key);
void json_add_text(struct json *parent, const char *key, const char *text);
void json_add_u64(struct json *parent, const char *key, uint64_t value);
void json_add_i64(struct json *parent, const char *key, int64_t value);
void json_add_double(struct json *parent, const char *key, double value);
void json_add_bool(struct json *parent, const char *key, bool value);
/* These two leave out a value that is 0 or false. */
void json_add_nonzero(struct json *parent, const char *key, uint64_t value);
void json_add_flag(struct json *parent, const char *key, bool value);
void json_add_null(struct json *parent, const char *key);
void json_add_strv(struct json *parent, const char *key, const struct strv *strv);
void json_add_labels(struct json *parent, const char *key, const struct labels *labels);

/* Reading. Results are borrowed. A value that is absent or of another type gives NULL, 0, false
 * or -EINVAL. */
/* The order of keys does not count. */
bool json_equal(const struct json *a, const struct json *b);
bool json_is_object(const struct json *json);
bool json_is_array(const struct json *json);
bool json_is_bool(const struct json *json);
const struct json *json_get(const struct json *object, const char *key);
size_t json_length(const struct json *array);
const struct json *json_at(const struct json *array, size_t index);
/* Steps through an object or an array. Start from zeroes. */
bool json_next(const struct json *parent, struct json_member *member);
/* NULL also for a string that holds a NUL. */
const char *json_text(const struct json *json);
bool json_is_true(const struct json *json);
int json_to_u64(const struct json *json, uint64_t max, uint64_t *ret);
int json_to_u32(const struct json *json, uint32_t *ret);
/* Copies a string into a char array. -EINVAL also if it does not fit, or is not UTF-8. */
int json_to_chars(const struct json *json, char *target, size_t size);
/* These append, and read an absent value as empty. -E2BIG: more than LABELS_MAX labels. */
int json_to_strv(const struct json *array, struct strv *strv);
int json_to_labels(const struct json *object, struct labels *labels);

#define json_get_u32(object, key, ret) json_to_u32(json_get(object, key), ret)
#define json_get_u64(object, key, ret) json_to_u64(json_get(object, key), UINT64_MAX, ret)
#define JSON_GET_CHARS(object, key, array) \
	json_to_chars(json_get(object, key), array, sizeof(array))

static inline const char *json_get_text(const struct json *object, const char *key)
{
	return json_text(json_get(object, key));
}

/* NULL for an empty text too. */
static inline const char *json_get_nonempty(const struct json *object, const char *key)
{
	const char *text = json_get_text(object, key);

	return text && text[0] ? text : NULL;
}
