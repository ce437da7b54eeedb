/* SPDX-License-Identifier: Apache-2.0 */
#include "json_span.h"

#include <errno.h>
#include <string.h>

#include "base/buffer.h"

struct scanner {
	const char *at;
	const char *end;
};

static int scan_value(struct scanner *scanner, unsigned int depth);

static bool take(struct scanner *scanner, char wanted)
{
	if (scanner->at == scanner->end || *scanner->at != wanted)
		return false;
	scanner->at++;
	return true;
}

/* Takes one character of the set and returns its place there, or -1. */
static int take_any(struct scanner *scanner, const char *set)
{
	for (int i = 0; set[i]; i++)
		if (take(scanner, set[i]))
			return i;
	return -1;
}

static bool take_word(struct scanner *scanner, const char *word)
{
	const size_t length = strlen(word);

	if ((size_t)(scanner->end - scanner->at) < length || memcmp(scanner->at, word, length) != 0)
		return false;
	scanner->at += length;
	return true;
}

static bool take_digits(struct scanner *scanner)
{
	const char *start = scanner->at;

	while (scanner->at < scanner->end && *scanner->at >= '0' && *scanner->at <= '9')
		scanner->at++;
	return scanner->at > start;
}

static void skip_space(struct scanner *scanner)
{
	while (take_any(scanner, " \t\r\n") >= 0)
		continue;
}

static int take_hex4(struct scanner *scanner)
{
	int value = 0;

	for (int i = 0; i < 4; i++) {
		const int digit = take_any(scanner, "0123456789abcdefABCDEF");

		if (digit < 0)
			return -EBADMSG;
		value = value * 16 + (digit < 16 ? digit : digit - 6);
	}
	return value;
}

/* What follows "\u", as a code point. Half a surrogate pair is U+FFFD. */
static int take_code_point(struct scanner *scanner)
{
	const int high = take_hex4(scanner);
	struct scanner ahead = *scanner;
	int low;

	if (high < 0xd800 || high > 0xdfff)
		return high;
	low = take_word(&ahead, "\\u") ? take_hex4(&ahead) : 0;
	if (high > 0xdbff || low < 0xdc00 || low > 0xdfff)
		return 0xfffd;
	*scanner = ahead;
	return 0x10000 + (high - 0xd800) * 0x400 + (low - 0xdc00);
}

static int encode_utf8(int point, char decoded[4])
{
	static const unsigned char leads[] = { 0, 0, 0xc0, 0xe0, 0xf0 };
	const int length = 1 + (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);

	for (int i = length - 1; i > 0; i--, point >>= 6)
		decoded[i] = (char)(0x80 | (point & 0x3f));
	decoded[0] = (char)(leads[length] | point);
	return length;
}

/* Decodes one byte or escape of a string. Returns its length, or 0 for the closing quote. */
static int take_character(struct scanner *scanner, char decoded[4])
{
	int r;

	if (scanner->at == scanner->end || (unsigned char)*scanner->at < 0x20)
		return -EBADMSG;
	if (take(scanner, '"'))
		return 0;
	if (!take(scanner, '\\')) {
		decoded[0] = *scanner->at++;
		return 1;
	}
	if (take(scanner, 'u')) {
		r = take_code_point(scanner);
		return r < 0 ? r : encode_utf8(r, decoded);
	}
	r = take_any(scanner, "\"\\/bfnrt");
	if (r < 0)
		return -EBADMSG;
	decoded[0] = "\"\\/\b\f\n\r\t"[r];
	return 1;
}

/* From after the opening quote. */
static int scan_string(struct scanner *scanner)
{
	char decoded[4];
	int r;

	do
		r = take_character(scanner, decoded);
	while (r > 0);
	return r;
}

static int scan_number(struct scanner *scanner)
{
	take(scanner, '-');
	if (!take(scanner, '0') && !take_digits(scanner))
		return -EBADMSG;
	if (take(scanner, '.') && !take_digits(scanner))
		return -EBADMSG;
	if (take_any(scanner, "eE") < 0)
		return 0;
	take_any(scanner, "+-");
	return take_digits(scanner) ? 0 : -EBADMSG;
}

/* A value and the space around it. */
static int scan_span(struct scanner *scanner, unsigned int depth, struct json_span *ret)
{
	const char *start;
	int r;

	skip_space(scanner);
	start = scanner->at;
	r = scan_value(scanner, depth);
	if (r < 0)
		return r;
	*ret = (struct json_span){ start, (size_t)(scanner->at - start) };
	skip_space(scanner);
	return 0;
}

static int scan_item(struct scanner *scanner, unsigned int depth, bool keyed,
		     struct json_span *ret_key, struct json_span *ret_item)
{
	*ret_key = (struct json_span){ 0 };
	if (keyed && (scan_span(scanner, depth, ret_key) < 0 || !json_span_is_string(*ret_key) ||
		      !take(scanner, ':')))
		return -EBADMSG;
	return scan_span(scanner, depth, ret_item);
}

/* From after the opening bracket. */
static int scan_items(struct scanner *scanner, unsigned int depth, char closer)
{
	if (depth > JSON_SPAN_DEPTH_MAX)
		return -ELOOP;
	skip_space(scanner);
	if (take(scanner, closer))
		return 0;
	do {
		struct json_span key, item;
		const int r = scan_item(scanner, depth, closer == '}', &key, &item);

		if (r < 0)
			return r;
	} while (take(scanner, ','));
	return take(scanner, closer) ? 0 : -EBADMSG;
}

static int scan_value(struct scanner *scanner, unsigned int depth)
{
	if (take(scanner, '"'))
		return scan_string(scanner);
	if (take(scanner, '{'))
		return scan_items(scanner, depth + 1, '}');
	if (take(scanner, '['))
		return scan_items(scanner, depth + 1, ']');
	if (take_word(scanner, "true") || take_word(scanner, "false") || take_word(scanner, "null"))
		return 0;
	return scan_number(scanner);
}

int json_span_parse(const char *text, size_t length, struct json_span *ret)
{
	struct scanner scanner = { text, text + length };
	struct json_span value;
	const int r = scan_span(&scanner, 0, &value);

	if (r < 0)
		return r;
	if (scanner.at != scanner.end)
		return -EBADMSG;
	*ret = value;
	return 0;
}

bool json_span_is_object(struct json_span value)
{
	return value.start && value.start[0] == '{';
}

bool json_span_is_array(struct json_span value)
{
	return value.start && value.start[0] == '[';
}

bool json_span_is_string(struct json_span value)
{
	return value.start && value.start[0] == '"';
}

bool json_span_is(struct json_span value, const char *literal)
{
	return value.start && value.length == strlen(literal) &&
	       memcmp(value.start, literal, value.length) == 0;
}

static struct scanner after_opener(struct json_span value)
{
	return (struct scanner){ value.start + 1, value.start + value.length };
}

bool json_span_next(struct json_span parent, struct json_span *key, struct json_span *item)
{
	struct scanner scanner;

	if (!json_span_is_object(parent) && !json_span_is_array(parent))
		return false;
	scanner = after_opener(parent);
	if (item->start) {
		scanner.at = item->start + item->length;
		skip_space(&scanner);
		if (!take(&scanner, ','))
			return false;
	}
	return scan_item(&scanner, 1, json_span_is_object(parent), key, item) == 0;
}

struct json_span json_span_get(struct json_span object, const char *key)
{
	struct json_span name, item = { 0 }, found = { 0 };

	while (json_span_next(object, &name, &item))
		if (json_span_equals(name, key))
			found = item;
	return found;
}

bool json_span_equals_bytes(struct json_span string, const char *text, size_t length)
{
	struct scanner scanner;
	char decoded[4];
	size_t done = 0;
	int count;

	if (!json_span_is_string(string))
		return false;
	scanner = after_opener(string);
	while ((count = take_character(&scanner, decoded)) > 0) {
		if ((size_t)count > length - done ||
		    memcmp(text + done, decoded, (size_t)count) != 0)
			return false;
		done += (size_t)count;
	}
	return done == length;
}

bool json_span_equals(struct json_span string, const char *text)
{
	return json_span_equals_bytes(string, text, strlen(text));
}

bool json_span_copy(struct json_span string, char *target, size_t size)
{
	struct scanner scanner;
	char decoded[4];
	size_t done = 0;
	int count;

	target[0] = '\0';
	if (!json_span_is_string(string))
		return false;
	scanner = after_opener(string);
	while ((count = take_character(&scanner, decoded)) > 0) {
		if (decoded[0] == '\0' || (size_t)count >= size - done)
			return false;
		memcpy(target + done, decoded, (size_t)count);
		done += (size_t)count;
		target[done] = '\0';
	}
	return true;
}

bool json_span_to_u64(struct json_span number, uint64_t max, uint64_t *ret)
{
	uint64_t value = 0;

	if (!number.start)
		return false;
	for (size_t i = 0; i < number.length; i++) {
		if (number.start[i] < '0' || number.start[i] > '9')
			return false;
		if (__builtin_mul_overflow(value, 10, &value) ||
		    __builtin_add_overflow(value, number.start[i] - '0', &value))
			value = UINT64_MAX;
	}
	*ret = value < max ? value : max;
	return true;
}

void json_span_quote(struct buffer *buffer, const char *text)
{
	buffer_add_text(buffer, "\"");
	for (const unsigned char *c = (const unsigned char *)text; *c; c++)
		if (*c < 0x20 || *c == '"' || *c == '\\')
			buffer_printf(buffer, "\\u%04x", *c);
		else
			buffer_add(buffer, c, 1);
	buffer_add_text(buffer, "\"");
}

void json_span_append(struct json_span value, struct buffer *buffer)
{
	const size_t first = buffer->length;

	buffer_add(buffer, value.start, value.length);
	/* In valid JSON a raw line break can only be space between tokens. */
	for (size_t i = first; i < buffer->length; i++)
		if (buffer->data[i] == '\n' || buffer->data[i] == '\r')
			buffer->data[i] = ' ';
}
