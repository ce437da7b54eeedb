/* SPDX-License-Identifier: Apache-2.0 */
#include <errno.h>

#include "base/cleanup.h"
#include "base/buffer.h"
#include "json_span.h"
#include "unit.h"

static struct json_span parse(const char *text)
{
	struct json_span value = { 0 };

	assert_int_equal(json_span_parse(text, strlen(text), &value), 0);
	return value;
}

static void test_malformed_text_is_refused(void **state)
{
	static const char *const texts[] = {
		"",	      " ",	  "{",	    "{}{}",  "{} x", "[1,]",
		"{\"a\":1,}", "{\"a\"}",  "{1:2}",  "{a:1}", "01",   "-",
		"1.",	      "1e",	  "+1",	    "NaN",   "tru",  "\"\\x\"",
		"\"\\u12\"",  "\"a\nb\"", "\"open", "[1 2]",
	};
	struct json_span value;

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		if (json_span_parse(texts[i], strlen(texts[i]), &value) != -EBADMSG)
			fail_msg("accepted: %s", texts[i]);
	assert_int_equal(json_span_parse("{}\0", 3, &value), -EBADMSG);
}

static void test_no_cut_of_a_document_is_read_past_its_end(void **state)
{
	const char *text = "{\"a\":[-1.5e+3,true,null,\"\\ud83d\\ude00\\n\"],\"b\":{}}";
	struct json_span value;

	(void)state;
	assert_true(json_span_is_object(parse(text)));
	for (size_t length = 1; length < strlen(text); length++) {
		CLEANUP(pointer_free) char *cut = malloc(length);

		for (size_t i = 0; cut && i < length; i++)
			cut[i] = text[i];
		assert_int_equal(json_span_parse(cut ? cut : "", cut ? length : 0, &value),
				 -EBADMSG);
	}
}

static void test_depth_is_limited(void **state)
{
	char text[2 * (JSON_SPAN_DEPTH_MAX + 1)];
	struct json_span value;

	(void)state;
	memset(text, '[', sizeof(text) / 2);
	memset(text + sizeof(text) / 2, ']', sizeof(text) / 2);
	assert_int_equal(json_span_parse(text + 1, sizeof(text) - 2, &value), 0);
	assert_int_equal(json_span_parse(text, sizeof(text), &value), -ELOOP);
}

static void test_escapes_are_decoded(void **state)
{
	(void)state;
	assert_true(json_span_equals(parse("\"\\\"\\\\\\/\\b\\f\\n\\r\\t\""), "\"\\/\b\f\n\r\t"));
	assert_true(json_span_equals(parse("\"\\u0041\\u00E9\\u20ac\\ud83d\\ude00\""), "Aé€😀"));
	assert_true(json_span_equals(parse("\"\\ud83d\\u0041\""), "\xef\xbf\xbd\x41"));
	assert_false(json_span_equals(parse("\"net\\u0000x\""), "net"));
	assert_false(json_span_equals(parse("\"ne\""), "net"));
}

static void test_get_finds_the_last_key_of_the_top_level(void **state)
{
	const struct json_span object =
		parse(" { \"a\" : 1 , \"\\u0061\":2,\"b\":{\"a\":3,\"c\":4} } ");

	(void)state;
	assert_true(json_span_is(json_span_get(object, "a"), "2"));
	assert_null(json_span_get(object, "c").start);
	assert_null(json_span_get(parse("[\"a\"]"), "a").start);
	assert_null(json_span_get(parse("{ }"), "a").start);
	assert_null(json_span_get((struct json_span){ 0 }, "a").start);
}

static void test_copy_says_when_it_had_to_cut(void **state)
{
	char text[4];

	(void)state;
	assert_true(json_span_copy(parse("\"abc\""), text, sizeof(text)));
	assert_false(json_span_copy(parse("\"abcd\""), text, sizeof(text)));
	assert_string_equal(text, "abc");
	assert_false(json_span_copy(parse("\"a\\u0000\""), text, sizeof(text)));
	assert_false(json_span_copy(parse("7"), text, sizeof(text)));
	assert_string_equal(text, "");
}

static void test_numbers_stop_at_their_limit(void **state)
{
	uint64_t value = 0;

	(void)state;
	assert_true(json_span_to_u64(parse("60000"), 100000, &value));
	assert_int_equal(value, 60000);
	assert_true(json_span_to_u64(parse("184467440737095516160"), 9, &value));
	assert_int_equal(value, 9);
	assert_false(json_span_to_u64(parse("-1"), 9, &value));
	assert_false(json_span_to_u64(parse("\"1\""), 9, &value));
}

static void test_a_value_is_appended_on_one_line(void **state)
{
	CLEANUP(buffer_clear) struct buffer line = { 0 };

	(void)state;
	json_span_append(parse("{\r\n\"a\":\"\\n\"\n}\n"), &line);
	assert_string_equal(buffer_text(&line), "{  \"a\":\"\\n\" }");
}

static void test_quoted_text_reads_back(void **state)
{
	CLEANUP(buffer_clear) struct buffer quoted = { 0 };
	const char *text = "a\"b\\c\n\x1b é";

	(void)state;
	json_span_quote(&quoted, text);
	assert_true(json_span_equals(parse(buffer_text(&quoted)), text));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_malformed_text_is_refused),
		cmocka_unit_test(test_no_cut_of_a_document_is_read_past_its_end),
		cmocka_unit_test(test_depth_is_limited),
		cmocka_unit_test(test_escapes_are_decoded),
		cmocka_unit_test(test_get_finds_the_last_key_of_the_top_level),
		cmocka_unit_test(test_copy_says_when_it_had_to_cut),
		cmocka_unit_test(test_numbers_stop_at_their_limit),
		cmocka_unit_test(test_a_value_is_appended_on_one_line),
		cmocka_unit_test(test_quoted_text_reads_back),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
