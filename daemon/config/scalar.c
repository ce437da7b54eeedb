/* SPDX-License-Identifier: Apache-2.0 */
#include "config/scalar.h"

#include <ctype.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/text.h"
#include "config/suggestion.h"

/* Decimals are counted in millionths, so that 2.5G is exact. */
#define ONE UINT64_C(1000000)
/* Far above any port, and low enough to catch a rate that was written in bit/s. */
#define RATE_MAX_MBPS UINT64_C(10000000)
#define SIZE_MAX_BYTES (UINT64_C(1) << 52)
#define DURATION_MAX_USEC (3600 * USEC_PER_SEC)

const struct choice scalar_booleans[] = {
	{ "true", 1, CHOICE_LISTED },
	{ "false", 0, CHOICE_LISTED },
	{ "on", 1, CHOICE_LISTED },
	{ "off", 0, CHOICE_LISTED },
	{ "yes", 1, CHOICE_LISTED },
	{ "no", 0, CHOICE_LISTED },
	{ "y", 1, CHOICE_ALIAS },
	{ "n", 0, CHOICE_ALIAS },
	{ "1", 1, CHOICE_ALIAS },
	{ "0", 0, CHOICE_ALIAS },
	{ 0 },
};

static const struct choice *find_choice(const struct choice *choices, const char *text)
{
	for (const struct choice *choice = choices; choice->name; choice++)
		if (node_words_match(choice->name, text))
			return choice;
	return NULL;
}

static int choose(const struct value *value, const struct choice *choices, uint32_t *ret)
{
	const struct choice *found = find_choice(choices, value_text(value));
	struct suggestion suggestion = { .typed = value_text(value) };
	CLEANUP(buffer_clear) struct buffer names = { 0 };

	if (found) {
		*ret = found->number;
		return 0;
	}
	for (const struct choice *choice = choices; choice->name; choice++)
		if (choice->kind == CHOICE_LISTED) {
			const bool last = !choice[1].name || choice[1].kind != CHOICE_LISTED;

			if (names.length)
				buffer_add_text(&names, last ? " or " : ", ");
			buffer_add_text(&names, choice->name);
			suggestion_consider(&suggestion, choice->name);
		}
	return value_expected(value, "%s%s", buffer_text(&names),
			      suggestion_text(&suggestion).text);
}

bool scalar_to_bool(const char *text, bool *ret)
{
	const struct choice *found = find_choice(scalar_booleans, text);

	if (found)
		*ret = found->number;
	return found;
}

int scalar_read_bool(const struct value *value, void *target)
{
	uint32_t number = 0;
	const int r = choose(value, scalar_booleans, &number);

	if (r == 0)
		*(bool *)target = number;
	return r;
}

int scalar_read_choice(const struct value *value, void *target)
{
	return choose(value, value->field->choices, target);
}

/* Takes a decimal and the spaces after it from the front of the text, in millionths. */
static bool take_decimal(const char **text, uint64_t *ret)
{
	const char *next = *text;
	uint64_t number = 0;

	if (!isdigit((unsigned char)*next))
		return false;
	for (; isdigit((unsigned char)*next); next++)
		if ((number = number * 10 + (uint64_t)(*next - '0')) > UINT32_MAX)
			return false;
	number *= ONE;
	if (next[0] == '.' && isdigit((unsigned char)next[1])) {
		next++;
		for (uint64_t weight = ONE / 10; weight && isdigit((unsigned char)*next);
		     weight /= 10)
			number += weight * (uint64_t)(*next++ - '0');
	}
	*text = next + strspn(next, " ");
	*ret = number;
	return true;
}

/* Tools that keep every number as a float write 8 as 8.0. */
static bool parse_whole(const char *text, uint64_t *ret)
{
	uint64_t number;

	if (strncasecmp(text, "0x", 2) == 0)
		return text_to_u64(text, 16, UINT32_MAX, ret) == 0;
	/* "9.000" may be meant as nine thousand. */
	if (strchr(text, '.') && !text_ends_with(text, ".0"))
		return false;
	if (!take_decimal(&text, &number) || *text)
		return false;
	*ret = number / ONE;
	return true;
}

int scalar_read_number(const struct value *value, void *target)
{
	uint64_t number;

	if (!parse_whole(value_text(value), &number) || number < value->field->min ||
	    number > value->field->max)
		return value_expected(value, "a whole number from %u to %u", value->field->min,
				      value->field->max);
	*(uint32_t *)target = (uint32_t)number;
	return 0;
}

/* In Mbit/s, or 0. A capital B would be bytes. */
static uint64_t rate_unit(const char *unit)
{
	static const char *const endings[] = { "", "b", "bps", "b/s", "bit", "bit/s" };
	const int letter = toupper((unsigned char)unit[0]);

	if (!letter)
		return 1;
	for (size_t i = 0; i < ARRAY_SIZE(endings); i++)
		if (text_equal(unit + 1, endings[i]))
			return letter == 'M' ? 1 : letter == 'G' ? 1000 : 0;
	return 0;
}

int scalar_read_rate(const struct value *value, void *target)
{
	const char *text = value_text(value);
	uint64_t number = 0;
	const uint64_t unit = take_decimal(&text, &number) ? rate_unit(text) : 0;

	if (unit == 0 || number * unit % ONE != 0 || number * unit / ONE > RATE_MAX_MBPS)
		return value_expected(
			value,
			"a rate in whole Mbit/s up to 10000G, such as 10G, 2.5G, 500M or 500");
	*(uint32_t *)target = (uint32_t)(number * unit / ONE);
	return 0;
}

/* A bare number is refused: ulimit would mean KiB by it, and a container's spec bytes. */
int scalar_read_size(const struct value *value, void *target)
{
	static const char units[] = "KMGT";
	const char *text = value_text(value);
	uint64_t number = 0, bytes = 0;
	const char *unit = take_decimal(&text, &number) && text[0] ? strchr(units, text[0]) : NULL;

	if (unit && (text_equal(text + 1, "i") || text_equal(text + 1, "iB"))) {
		const unsigned shift = 10 * (unsigned)(unit - units + 1);

		if (number / ONE < SIZE_MAX_BYTES >> shift)
			bytes = (number / ONE << shift) + (number % ONE << shift) / ONE;
	}
	if (bytes == 0)
		return value_expected(
			value, "a size above zero in Ki, Mi, Gi or Ti, such as 512Mi or 1.5Gi");
	*(uint64_t *)target = bytes;
	return 0;
}

/* Takes a unit of time from the front of the text. In milliseconds, or 0. */
static uint64_t take_time_unit(const char **text)
{
	static const struct {
		const char *name;
		uint64_t msec;
	} units[] = { { "ms", 1 },     { "min", 60000 }, { "m", 60000 },
		      { "sec", 1000 }, { "s", 1000 },	 { "h", 3600000 } };

	for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
		const char *rest = text_after(*text, units[i].name);

		if (rest) {
			*text = rest + strspn(rest, " ");
			return units[i].msec;
		}
	}
	return 0;
}

/* 0 if the text is not a duration within the limit. */
static uint64_t duration_usec(const char *text)
{
	uint64_t total = 0;

	for (bool first = true; *text; first = false) {
		uint64_t number, unit;

		if (!take_decimal(&text, &number))
			return 0;
		unit = first && !*text ? 1000 : take_time_unit(&text);
		if (unit == 0 || number > UINT64_MAX / unit)
			return 0;
		total += number * unit / (ONE / USEC_PER_MSEC);
		if (total > DURATION_MAX_USEC)
			return 0;
	}
	return total;
}

int scalar_read_duration(const struct value *value, void *target)
{
	const uint64_t usec = duration_usec(value_text(value));

	if (usec < USEC_PER_MSEC)
		return value_expected(value,
				      "a time from 1ms to 1h, such as 60s, 500ms, 2m or 1m30s");
	*(uint64_t *)target = usec;
	return 0;
}

int scalar_store(const struct value *value, const char *text, char **target)
{
	return text_replace(target, text) < 0 ? error_no_memory(value->error) : 0;
}

int scalar_append(const struct value *value, const char *text, struct strv *target)
{
	return strv_add(target, text) < 0 ? error_no_memory(value->error) : 0;
}

bool scalar_has_control_character(const char *text)
{
	for (; *text; text++)
		if (iscntrl((unsigned char)*text))
			return true;
	return false;
}

bool scalar_is_domain(const char *text)
{
	for (;;) {
		const size_t length = strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789-");

		if (length == 0 || text[0] == '-' || text[length - 1] == '-')
			return false;
		if (text[length] != '.')
			return !text[length];
		text += length + 1;
	}
}

int scalar_read_line(const struct value *value, void *target)
{
	const char *text = value_text(value);

	if (!text[0] || scalar_has_control_character(text))
		return value_expected(value, "text on one line");
	return scalar_store(value, text, target);
}

int scalar_read_name(const struct value *value, void *target)
{
	const char *text = value_text(value);
	size_t length = 0;

	while (isalnum((unsigned char)text[length]) ||
	       (length > 0 && text[length] && strchr("-_.", text[length])))
		length++;
	if (length == 0 || text[length] || length > value->field->max)
		return value_expected(
			value,
			"up to %u letters, digits, '-', '_' and '.', starting with a letter or digit",
			value->field->max);
	return scalar_store(value, text, target);
}

int scalar_read_path(const struct value *value, void *target)
{
	const char *text = value_text(value);

	if (text[0] != '/' || scalar_has_control_character(text) ||
	    strlen(text) > value->field->max)
		return value_expected(value, "an absolute path of up to %u bytes",
				      value->field->max);
	return scalar_store(value, text, target);
}

int scalar_add_word(const struct value *value, void *target)
{
	const char *text = value_text(value);
	bool valid = text[0];

	/* "a, b" without brackets is one scalar, and with pasted curly quotes nothing matches. */
	for (const char *next = text; *next; next++)
		valid = valid && isgraph((unsigned char)*next) && *next != ',';
	if (!valid)
		return value_expected(
			value,
			"a name in ASCII without spaces or commas, or a list such as [a, b]");
	return scalar_append(value, text, target);
}
