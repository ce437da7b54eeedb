/* SPDX-License-Identifier: Apache-2.0 */
#include "sources/deviceplugin/checkpoint.h"
#include "slots_node.h"

#define LISTS CLEANUP(unit_lists_clear) struct unit_lists

static void parse(const char *held, const char *healthy, struct unit_lists *lists)
{
	struct error error;
	char text[512];

	TEXT_FORMAT(
		text,
		"{\"Data\": {\"PodDeviceEntries\": [{\"ResourceName\": \"vfplug.io/a\", \"DeviceIDs\": {\"0\": [%s]}}], \"RegisteredDevices\": {\"vfplug.io/a\": [%s]}}}",
		held, healthy);
	assert_int_equal(checkpoint_parse(text, strlen(text), lists, &error), 0);
}

static void test_known_units_join_the_list_in_order_and_once(void **state)
{
	static const char *const ids[] = { "numa0-1", "numa1-0", "any-0" };
	LISTS lists = { 0 };
	LISTS known = { 0 };

	(void)state;
	parse("", "\"numa1-0\"", &lists);
	unit_list_sort(&lists.items[0]);
	lists.items[0].units[0].healthy = false;
	parse("\"any-0\", \"0000:41:10.0\"", "\"any-0\", \"numa1-0\", \"numa0-1\"", &known);
	assert_int_equal(checkpoint_merge(&lists, &known), 0);
	assert_int_equal(lists.items[0].count, ARRAY_SIZE(ids));
	for (size_t i = 0; i < ARRAY_SIZE(ids); i++) {
		assert_string_equal(unit_id(lists.items[0].units[i]).text, ids[i]);
		assert_true(lists.items[0].units[i].healthy);
	}
}

static void test_only_a_held_unit_stays_known_once_it_has_been_healthy(void **state)
{
	LISTS lists = { 0 };
	LISTS known = { 0 };

	(void)state;
	parse("", "\"any-0\", \"any-1\"", &lists);
	unit_list_sort(&lists.items[0]);
	parse("\"any-1\"", "\"any-0\", \"any-1\"", &known);
	assert_int_equal(checkpoint_merge(&lists, &known), 0);
	lists.items[0].units[0].healthy = lists.items[0].units[1].healthy = false;
	assert_int_equal(checkpoint_merge(&lists, &known), 0);
	assert_false(lists.items[0].units[0].healthy);
	assert_true(lists.items[0].units[1].healthy);
}

static void test_only_a_pod_with_a_known_resource_shows_that_pods_have_come(void **state)
{
	CLEANUP(pod_resources_clear) struct pod_resources pods = { 0 };
	LISTS known = { 0 };

	(void)state;
	parse("\"any-1\"", "", &known);
	assert_non_null(pod_resources_add(&pods, "kube-system/etcd"));
	slots_hold(&pods, "ml/other", "b", "any-1", 1);
	assert_false(checkpoint_is_held(&pods, &known));
	slots_hold(&pods, "ml/old", "a", "any-1", 1);
	assert_true(checkpoint_is_held(&pods, &known));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_known_units_join_the_list_in_order_and_once),
		cmocka_unit_test(test_only_a_held_unit_stays_known_once_it_has_been_healthy),
		cmocka_unit_test(test_only_a_pod_with_a_known_resource_shows_that_pods_have_come),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
