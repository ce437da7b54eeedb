/* SPDX-License-Identifier: Apache-2.0 */
#include "base/text.h"

#include <ctype.h>
#include <errno.h>

#include "base/buffer.h"

bool text_format(char *target, size_t size, const char *format, ...)
{
	va_list arguments;
	int length;

	va_start(arguments, format);
	length = vsnprintf(target, size, format, arguments);
	va_end(arguments);
	return length >= 0 && (size_t)length < size;
}

const char *text_after(const char *text, const char *prefix)
{
	const size_t length = strlen(prefix);

	return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

bool text_ends_with(const char *text, const char *suffix)
{
	const size_t length = strlen(text), suffix_length = strlen(suffix);

	return length >= suffix_length && text_equal(text + length - suffix_length, suffix);
}

int text_replace(char **target, const char *text)
{
	char *copy = text ? strdup(text) : NULL;

	if (text && !copy)
		return -ENOMEM;
	free(*target);
	*target = copy;
	return 0;
}

uint32_t text_hash(uint32_t hash, const char *text)
{
	for (; *text; text++)
		hash = (hash ^ (unsigned char)*text) * 16777619U;
	return hash;
}

int text_to_u64(const char *text, int base, uint64_t max, uint64_t *ret)
{
	unsigned long long value;
	char *end;

	if (!isxdigit((unsigned char)text[0]))
		return -EINVAL;
	errno = 0;
	value = strtoull(text, &end, base);
	if (*end || end == text)
		return -EINVAL;
	if (errno || value > max)
		return -ERANGE;
	*ret = value;
	return 0;
}

size_t text_utf8_length(const char *text)
{
	static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };
	const unsigned char *bytes = (const unsigned char *)text;
	size_t length;
	uint32_t point;

	if (bytes[0] < 0x80)
		return 1;
	if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
		return 0;
	length = 2 + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
	point = bytes[0] & (0x7fU >> length);
	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		point = point << 6 | (bytes[i] & 0x3f);
	}
	if (point < smallest[length] || point > 0x10ffff || (point >= 0xd800 && point < 0xe000))
		return 0;
	return length;
}

bool text_is_utf8(const char *text)
{
	while (*text) {
		const size_t length = text_utf8_length(text);

		if (length == 0)
			return false;
		text += length;
	}
	return true;
}

uint32_t text_hidden_character(const char *text)
{
	static const uint32_t ranges[][2] = {
		{ 0x00, 0x1f }, /* C0 */
		{ 0x7f, 0x9f }, /* DEL and C1 */
		{ 0xad, 0xad }, /* soft hyphen */
		{ 0x61c, 0x61c }, /* Arabic letter mark */
		{ 0x180e, 0x180e }, /* Mongolian vowel separator */
		{ 0x200b, 0x200f }, /* zero width, and direction marks */
		{ 0x2028, 0x202e }, /* line and paragraph separators, embeddings and overrides */
		{ 0x2060, 0x206f }, /* invisible operators, and isolates */
		{ 0xfeff, 0xfeff }, /* byte order mark */
		{ 0xfff9, 0xfffb }, /* interlinear annotation */
		{ 0xe0000, 0xe007f }, /* tags */
	};
	const size_t length = text_utf8_length(text);
	uint32_t point = (unsigned char)text[0] & (length > 1 ? 0x7fU >> length : 0x7fU);

	for (size_t i = 1; i < length; i++)
		point = point << 6 | (text[i] & 0x3f);
	for (size_t i = 0; length > 0 && i < ARRAY_SIZE(ranges); i++)
		if (point >= ranges[i][0] && point <= ranges[i][1])
			return point;
	return 0;
}

void text_add_printable(struct buffer *buffer, const char *text)
{
	while (*text) {
		const unsigned char first = (unsigned char)text[0];
		const size_t length = text_utf8_length(text);

		/* The rest of a hidden character's bytes follow as broken ones. */
		if (length == 0 || text_hidden_character(text)) {
			buffer_printf(buffer, "\\x%02x", first);
			text++;
		} else {
			buffer_add(buffer, text, length);
			text += length;
		}
	}
}

void text_add_utf8(struct buffer *buffer, const char *text)
{
	while (*text) {
		const size_t length = text_utf8_length(text);

		if (length)
			buffer_add(buffer, text, length);
		else
			buffer_add_text(buffer, "\xef\xbf\xbd");
		text += length ? length : 1;
	}
}
