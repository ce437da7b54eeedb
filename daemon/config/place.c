/* SPDX-License-Identifier: Apache-2.0 */
#include "config/place.h"

#include "base/text.h"

void place_write(struct place place, struct error *error, const char *format, ...)
{
	char text[ERROR_MAX];

	TEXT_FORMAT_ARGUMENTS(text, format);
	error_write(error, 0, PLACE_FORMAT ": %s", PLACE_ARGUMENTS(place), text);
}

static uint32_t take_character(const char **text)
{
	const unsigned char *bytes = (const unsigned char *)*text;
	const size_t length = text_utf8_length(*text);
	uint32_t point = length > 1 ? bytes[0] & (0x7fU >> length) : bytes[0];

	for (size_t i = 1; i < length; i++)
		point = point << 6 | (bytes[i] & 0x3f);
	*text += length ? length : 1;
	return point;
}

struct quoted place_quote(const char *text)
{
	struct quoted out = { "\"" };
	size_t used = 1;

	while (*text && used < sizeof(out.text) - sizeof("\\u10ffff...\"")) {
		const uint32_t point = take_character(&text);

		if (point >= ' ' && point <= '~')
			out.text[used] = (char)point;
		else
			text_format(out.text + used, sizeof(out.text) - used, "\\u%04x", point);
		used = strlen(out.text);
	}
	text_format(out.text + used, sizeof(out.text) - used, "%s\"", *text ? "..." : "");
	return out;
}
