/* SPDX-License-Identifier: Apache-2.0 */
#include <errno.h>

#include "base/buffer.h"
#include "base/text.h"
#include "unit.h"

static void test_a_copy_says_when_it_was_cut(void **state)
{
	char small[4];

	(void)state;
	assert_true(TEXT_COPY(small, "abc"));
	assert_false(TEXT_COPY(small, "wxyz"));
	assert_string_equal(small, "wxy");
}

static void test_prefixes_and_suffixes_may_be_longer_than_the_text(void **state)
{
	(void)state;
	assert_string_equal(text_after("net12", "net"), "12");
	assert_null(text_after("ne", "net"));
	assert_true(text_ends_with("a.json", ".json"));
	assert_false(text_ends_with("son", ".json"));
}

static void test_a_text_can_be_replaced_by_part_of_itself(void **state)
{
	char *text = NULL;

	(void)state;
	assert_int_equal(text_replace(&text, "ml/a"), 0);
	assert_int_equal(text_replace(&text, text + 3), 0);
	assert_string_equal(text, "a");
	assert_int_equal(text_replace(&text, NULL), 0);
	assert_null(text);
}

static void test_numbers_are_digits_only(void **state)
{
	static const char *const wrong[] = { "", "-1", "+1", " 1", "1 ", "1k", "a", "0x1" };
	uint64_t value = 7;

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++)
		assert_int_equal(text_to_u64(wrong[i], 10, UINT64_MAX, &value), -EINVAL);
	assert_int_equal(text_to_u64("256", 10, 255, &value), -ERANGE);
	assert_int_equal(text_to_u64("18446744073709551616", 10, UINT64_MAX, &value), -ERANGE);
	assert_int_equal(value, 7);
	assert_int_equal(text_to_u64("15B3", 16, UINT16_MAX, &value), 0);
	assert_int_equal(value, 0x15b3);
}

static void test_only_well_formed_utf8_has_a_length(void **state)
{
	/* Stray, cut, overlong, a surrogate, and past the last code point. */
	static const char *const wrong[] = { "\x80", "\xe2\x82", "\xc0\xaf", "\xed\xa0\x80",
					     "\xf4\x90\x80\x80" };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++)
		assert_int_equal(text_utf8_length(wrong[i]), 0);
	assert_int_equal(text_utf8_length("\xc3\xa9"), 2);
	assert_int_equal(text_utf8_length("\xe2\x82\xac"), 3);
	assert_int_equal(text_utf8_length("\xf4\x8f\xbf\xbf"), 4);
}

static void test_control_characters_never_reach_a_terminal(void **state)
{
	CLEANUP(buffer_clear) struct buffer out = { 0 };

	(void)state;
	text_add_printable(&out, "\x1b[m\n\x7f\xc2\x9b\xc3\xa9\xff");
	assert_string_equal(out.data, "\\x1b[m\\x0a\\x7f\\xc2\\x9b\xc3\xa9\\xff");
	buffer_clear(&out);
	/* U+2028, U+061C and U+E0041, and U+2027 and U+202F, which are next to hidden ones. */
	text_add_printable(&out, "\xe2\x80\xa8\xd8\x9c\xf3\xa0\x81\x81\xe2\x80\xa7\xe2\x80\xaf");
	assert_string_equal(
		out.data, "\\xe2\\x80\\xa8\\xd8\\x9c\\xf3\\xa0\\x81\\x81\xe2\x80\xa7\xe2\x80\xaf");
}

static void test_each_broken_byte_becomes_a_replacement_character(void **state)
{
	CLEANUP(buffer_clear) struct buffer out = { 0 };

	(void)state;
	text_add_utf8(&out, "x\xe2\x82y");
	assert_string_equal(out.data, "x\xef\xbf\xbd\xef\xbf\xbdy");
}

static void test_a_buffer_stays_terminated_as_it_grows_and_shrinks(void **state)
{
	CLEANUP(buffer_clear) struct buffer out = { 0 };

	(void)state;
	buffer_consume(&out, 0);
	assert_string_equal(buffer_text(&out), "");
	for (size_t i = 1; i <= 1000; i++) {
		buffer_add(&out, "xy", 1);
		assert_int_equal(strlen(out.data), i);
	}
	buffer_printf(&out, "%5000d", 42);
	assert_int_equal(out.length, 6000);
	buffer_consume(&out, 5997);
	assert_string_equal(out.data, " 42");
}

static void test_a_failed_buffer_takes_nothing_more(void **state)
{
	CLEANUP(buffer_clear) struct buffer out = { 0 };

	(void)state;
	buffer_add_text(&out, "a");
	out.failed = true;
	buffer_add_text(&out, "b");
	assert_string_equal(out.data, "a");
	assert_true(out.failed);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_copy_says_when_it_was_cut),
		cmocka_unit_test(test_prefixes_and_suffixes_may_be_longer_than_the_text),
		cmocka_unit_test(test_a_text_can_be_replaced_by_part_of_itself),
		cmocka_unit_test(test_numbers_are_digits_only),
		cmocka_unit_test(test_only_well_formed_utf8_has_a_length),
		cmocka_unit_test(test_control_characters_never_reach_a_terminal),
		cmocka_unit_test(test_each_broken_byte_becomes_a_replacement_character),
		cmocka_unit_test(test_a_buffer_stays_terminated_as_it_grows_and_shrinks),
		cmocka_unit_test(test_a_failed_buffer_takes_nothing_more),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
