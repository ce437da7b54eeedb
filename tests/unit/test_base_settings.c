/* SPDX-License-Identifier: Apache-2.0 */
#include <errno.h>

#include "base/buffer.h"
#include "base/json.h"
#include "base/text.h"
#include "model/settings.h"
#include "unit.h"

#define FULL                                                                                                \
	"{\"kept_ranges\":[\"10.96.0.0/12\"],\"name\":\"net1\",\"mac\":\"02:00:00:00:00:01\",\"mtu\":9000," \
	"\"vf\":{\"vlan\":0,\"minTxRate\":10,\"linkState\":2},"                                             \
	"\"addresses\":[{\"address\":\"192.0.2.7/24\",\"gateway\":\"192.0.2.1\"}],"                         \
	"\"routes\":[{\"to\":\"::/0\",\"metric\":5,\"preferred\":true},"                                    \
	"{\"to\":\"fd00::/8\",\"metric\":0,\"table\":7,\"scope\":253,\"mtu\":1300,\"advmss\":1200}],"       \
	"\"sysctls\":{\"ipv4/conf/tag\":\"1\"},"                                                            \
	"\"source_routing\":true,\"ipam\":\"{}\",\"network\":\"fast\"}"

static int load(const char *text, struct settings *ret)
{
	CLEANUP(json_free) struct json *json = NULL;

	assert_int_equal(json_parse(text, strlen(text), &json, NULL), 0);
	return settings_from_json(json, ret);
}

static void test_a_copy_outlives_its_source_and_is_stored_the_same(void **state)
{
	CLEANUP(json_free) struct json *json = json_new_object();
	CLEANUP(settings_clear) struct settings copy = { 0 };
	CLEANUP(buffer_clear) struct buffer text = { 0 };
	struct settings source = { 0 };

	(void)state;
	assert_int_equal(load(FULL, &source), 0);
	assert_int_equal(settings_copy(&source, &copy), 0);
	settings_clear(&source);
	settings_to_json(&copy, json);
	assert_int_equal(json_format(json, false, &text), 0);
	assert_string_equal(text.data, FULL);
}

static void test_a_zero_differs_from_a_setting_that_is_not_written(void **state)
{
	CLEANUP(settings_clear) struct settings settings = { 0 };

	(void)state;
	assert_int_equal(load(FULL, &settings), 0);
	assert_true(settings.vf.present[VF_VLAN]);
	assert_int_equal(settings.vf.value[VF_VLAN], 0);
	assert_false(settings.vf.present[VF_TRUST]);
}

static void test_one_wrong_field_refuses_the_whole(void **state)
{
	static const char *const edits[][2] = {
		{ "net1", "a-name-that-is-too-long" },
		{ "02:00", "0200" },
		{ "9000", "-1" },
		{ ":10", ":\"10\"" },
		{ "/24", "/33" },
		{ "192.0.2.1", "gateway" },
		{ "metric", "other" },
		{ "1300", "-1" },
		{ "/12", "" },
		{ "\"1\"", "1" },
	};
	static const char full[] = FULL;

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(edits); i++) {
		const char *at = strstr(full, edits[i][0]);
		struct settings settings = { 0 };
		char text[sizeof(full) + 32];

		TEXT_FORMAT(text, "%.*s%s%s", (int)(at - full), full, edits[i][1],
			    at + strlen(edits[i][0]));
		assert_int_equal(load(text, &settings), -EINVAL);
		assert_string_equal(settings.name, "");
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_copy_outlives_its_source_and_is_stored_the_same),
		cmocka_unit_test(test_a_zero_differs_from_a_setting_that_is_not_written),
		cmocka_unit_test(test_one_wrong_field_refuses_the_whole),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
