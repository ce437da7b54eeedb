/* SPDX-License-Identifier: Apache-2.0 */
#include "base/buffer.h"
#include "base/error.h"
#include "base/json.h"
#include "base/labels.h"
#include "base/strv.h"
#include "unit.h"

static struct json *parsed(const char *text)
{
	struct json *json = NULL;

	assert_int_equal(json_parse(text, strlen(text), &json, NULL), 0);
	return json;
}

static void test_only_one_whole_object_or_array_parses(void **state)
{
	static const char *const wrong[] = { "", "{", "{}{}", "[1,]", "\"a\"", "null ", "{} x" };
	struct json *json = NULL;
	struct error error;

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++) {
		assert_int_equal(json_parse(wrong[i], strlen(wrong[i]), &json, &error), -EBADMSG);
		assert_contains(error.message, "JSON");
		assert_null(json);
	}
	assert_int_equal(json_parse("{}\0{}", 5, &json, NULL), -EBADMSG);
}

static void test_text_beyond_ascii_parses_as_strictly_as_any(void **state)
{
	static const char *const wrong[] = { "[\"é\",]", "[é]", "[\"\\é\"]", "[\"é\"] x" };
	CLEANUP(json_free) struct json *json = parsed("{\"größe\":\"日本\"}");
	struct json *other = NULL;

	(void)state;
	assert_string_equal(json_get_text(json, "größe"), "日本");
	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++)
		assert_int_equal(json_parse(wrong[i], strlen(wrong[i]), &other, NULL), -EBADMSG);
}

static void test_deep_nesting_is_refused(void **state)
{
	struct json *json = NULL;
	char text[2000];

	(void)state;
	memset(text, '[', 1000);
	memset(text + 1000, ']', 1000);
	assert_int_equal(json_parse(text, sizeof(text), &json, NULL), -EBADMSG);
}

static void test_a_value_of_another_type_is_never_converted(void **state)
{
	CLEANUP(json_free) struct json *json = parsed("[\"1\", 1, -1, 1.0, 4294967296, null]");
	uint32_t value = 0;

	(void)state;
	for (size_t i = 0; i <= json_length(json); i++) {
		assert_int_equal(json_to_u32(json_at(json, i), &value), i == 1 ? 0 : -EINVAL);
		assert_int_equal(json_text(json_at(json, i)) != NULL, i == 0);
		assert_false(json_is_true(json_at(json, i)));
		assert_null(json_get(json_at(json, i), "key"));
	}
	assert_int_equal(value, 1);
}

static void test_a_string_is_never_cut(void **state)
{
	CLEANUP(json_free)
	struct json *json = parsed("{\"nul\": \"a\\u0000b\", \"long\": \"abcd\"}");
	char small[4] = "";

	(void)state;
	assert_null(json_get_text(json, "nul"));
	assert_int_equal(JSON_GET_CHARS(json, "long", small), -EINVAL);
	assert_string_equal(small, "");
}

static void test_lists_and_labels_hold_strings_only(void **state)
{
	CLEANUP(json_free) struct json *json = parsed("[[\"a\", 1], {\"k\": \"v\"}, {\"k\": 1}]");
	CLEANUP(labels_clear) struct labels labels = { 0 };
	CLEANUP(strv_clear) struct strv strv = { 0 };

	(void)state;
	assert_int_equal(json_to_strv(NULL, &strv), 0);
	assert_int_equal(json_to_strv(json_at(json, 0), &strv), -EINVAL);
	assert_int_equal(json_to_labels(json_at(json, 1), &labels), 0);
	assert_string_equal(labels_get(&labels, "k"), "v");
	assert_int_equal(json_to_labels(json_at(json, 2), &labels), -EINVAL);
}

static void test_what_is_built_is_valid_and_on_one_line(void **state)
{
	CLEANUP(json_free) struct json *json = json_new_object();
	CLEANUP(buffer_clear) struct buffer out = { 0 };

	(void)state;
	json_add_text(json, "text", "a/\n\xff");
	json_add_text(json, "left out", NULL);
	json_add_u64(json_add_array(json, "list"), NULL, UINT64_MAX);
	assert_int_equal(json_format(json, false, &out), 0);
	assert_string_equal(out.data,
			    "{\"text\":\"a/\\n\xef\xbf\xbd\",\"list\":[18446744073709551615]}");
}

static void test_a_value_that_could_not_be_made_fails_the_whole(void **state)
{
	CLEANUP(json_free) struct json *json = json_new_object();
	CLEANUP(buffer_clear) struct buffer out = { 0 };

	(void)state;
	json_add_text(json_add(json_add_object(json, "inner"), "lost", NULL), "key", "text");
	assert_int_equal(json_format(json, false, &out), -ENOMEM);
	assert_int_equal(out.length, 0);
}

static void test_members_come_in_order_with_their_nulls(void **state)
{
	static const char *const cases[][2] = {
		{ "{\"b\":\"x\",\"a\":null}", "1:b=x 2:a=- " },
		{ "[null,\"y\"]", "1:-=- 2:-=y " },
		{ "{}", "" },
		{ "[]", "" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		CLEANUP(json_free) struct json *json = parsed(cases[i][0]);
		CLEANUP(buffer_clear) struct buffer seen = { 0 };

		for (struct json_member member = { 0 }; json_next(json, &member);)
			buffer_printf(&seen, "%zu:%s=%s ", member.count, member.key ?: "-",
				      json_text(member.value) ?: "-");
		assert_string_equal(buffer_text(&seen), cases[i][1]);
	}
	assert_false(json_next(NULL, &(struct json_member){ 0 }));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_only_one_whole_object_or_array_parses),
		cmocka_unit_test(test_text_beyond_ascii_parses_as_strictly_as_any),
		cmocka_unit_test(test_deep_nesting_is_refused),
		cmocka_unit_test(test_a_value_of_another_type_is_never_converted),
		cmocka_unit_test(test_a_string_is_never_cut),
		cmocka_unit_test(test_lists_and_labels_hold_strings_only),
		cmocka_unit_test(test_what_is_built_is_valid_and_on_one_line),
		cmocka_unit_test(test_a_value_that_could_not_be_made_fails_the_whole),
		cmocka_unit_test(test_members_come_in_order_with_their_nulls),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
