/* SPDX-License-Identifier: Apache-2.0 */
#include "base/buffer.h"
#include "base/json.h"
#include "ctl/render.h"
#include "unit.h"

static struct json *parse(const char *text)
{
	struct json *json = NULL;

	assert_int_equal(json_parse(text, strlen(text), &json, NULL), 0);
	return json;
}

static void assert_table(const char *text, const char *expected)
{
	static const struct ctl_column columns[] = { { "A", "a" }, { "BBB", "b" }, { "C", "c" } };
	CLEANUP(json_free) struct json *rows = parse(text);
	CLEANUP(buffer_clear) struct buffer output = { 0 };

	ctl_render_table(&output, rows, columns, ARRAY_SIZE(columns));
	assert_string_equal(buffer_text(&output), expected);
}

static void test_columns_align_by_characters(void **state)
{
	(void)state;
	assert_table("[{\"a\":\"éé\",\"b\":0,\"c\":true},{\"a\":\"x\",\"c\":false}]",
		     "A   BBB  C\néé  0    yes\nx   -    no\n");
}

static void test_a_column_that_no_row_has_is_left_out(void **state)
{
	(void)state;
	assert_table("[{\"b\":[\"x\",\"y\"],\"c\":[]}]", "BBB\nx,y\n");
	assert_table("[]", "");
}

static void test_cells_are_escaped_before_they_are_measured(void **state)
{
	(void)state;
	assert_table("[{\"a\":\"\\u001b\\n\",\"c\":1}]", "A         C\n\\x1b\\x0a  1\n");
}

static void test_json_has_no_raw_control_characters_and_reads_back(void **state)
{
	CLEANUP(json_free) struct json *json = parse("[\"\\u001b\\u007f\\u009b\\u00e9\"]");
	CLEANUP(json_free) struct json *again = NULL;
	CLEANUP(buffer_clear) struct buffer output = { 0 };

	(void)state;
	ctl_render_json(&output, json, true);
	assert_contains(buffer_text(&output), "\"\\u001b\\u007f\\u009bé\"");
	again = parse(buffer_text(&output));
	assert_string_equal(json_text(json_at(again, 0)), json_text(json_at(json, 0)));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_columns_align_by_characters),
		cmocka_unit_test(test_a_column_that_no_row_has_is_left_out),
		cmocka_unit_test(test_cells_are_escaped_before_they_are_measured),
		cmocka_unit_test(test_json_has_no_raw_control_characters_and_reads_back),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
