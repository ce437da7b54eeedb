/* SPDX-License-Identifier: Apache-2.0 */
#include "unit.h"

#include "base/buffer.h"
#include "base/error.h"
#include "base/json.h"
#include "kernel/bpf/programs.h"

static int parse(const char *text, struct programs **ret)
{
	CLEANUP(json_free) struct json *json = NULL;

	assert_int_equal(json_parse(text, strlen(text), &json, NULL), 0);
	return programs_from_json(json, ret);
}

static void test_the_stored_form_comes_back_unchanged(void **state)
{
	const char *stored =
		"{\"xdpSkb\":[1],\"xdpDriver\":[2],\"xdpOffload\":[3],\"tcxIngress\":[5,4],\"tcxEgress\":[6]}";
	CLEANUP(json_free) struct json *object = json_new_object();
	CLEANUP(programs_free) struct programs *programs = NULL;
	CLEANUP(buffer_clear) struct buffer text = { 0 };

	(void)state;
	assert_int_equal(parse(stored, &programs), 0);
	programs_to_json(programs, object);
	assert_int_equal(json_format(object, false, &text), 0);
	assert_contains(buffer_text(&text), stored);
}

static void test_a_damaged_form_is_refused(void **state)
{
	CLEANUP(buffer_clear) struct buffer too_long = { 0 };
	struct programs *programs = NULL;

	(void)state;
	buffer_add_text(&too_long, "{\"tcxEgress\":[1");
	for (int i = 0; i < 64; i++)
		buffer_add_text(&too_long, ",1");
	buffer_add_text(&too_long, "]}");
	assert_int_equal(parse(buffer_text(&too_long), &programs), -EINVAL);
	assert_int_equal(parse("[]", &programs), -EINVAL);
	assert_int_equal(parse("{\"xdpSkb\":1}", &programs), -EINVAL);
	assert_int_equal(parse("{\"xdpSkb\":[-1]}", &programs), -EINVAL);
	assert_null(programs);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_the_stored_form_comes_back_unchanged),
		cmocka_unit_test(test_a_damaged_form_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
