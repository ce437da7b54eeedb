/* SPDX-License-Identifier: Apache-2.0 */
#include "slots_node.h"

#define FAST "vfplug.io/fast"

static bool update(struct pod_resources *pods, struct pod_resources *list, uint64_t asked_usec)
{
	return pod_resources_update(
		pods, list, &(struct pod_list_info){ asked_usec, asked_usec + 1, 60, 10, false });
}

static void grant(struct pod_resources *pods, uint32_t index, uint64_t now_usec)
{
	assert_int_equal(pod_resources_grant(pods, FAST, &UNIT(0, index), 1, now_usec), 0);
}

static void test_ids_have_one_spelling(void **state)
{
	static const char *const foreign[] = {
		"",	    "any",	"any-",	    "any-01",
		"numa-1",   "numa64-0", "numa01-0", "numa0-4294967296",
		"numa0--1", "GPU-1",	"any-1 ",   "numa4294967296-0"
	};
	struct unit unit;

	(void)state;
	assert_string_equal(unit_id(UNIT(1, 7)).text, "numa1-7");
	assert_string_equal(unit_id(UNIT(ZONE_ANY, 0)).text, "any-0");
	assert_true(unit_parse("numa63-4294967295", &unit));
	assert_int_equal(unit.zone, 63);
	assert_int_equal(unit.index, UINT32_MAX);
	for (size_t i = 0; i < ARRAY_SIZE(foreign); i++)
		assert_false(unit_parse(foreign[i], &unit));
}

static void test_an_allocation_counts_once_until_a_later_list_shows_it(void **state)
{
	CLEANUP(pod_resources_clear) struct pod_resources pods = { 0 };
	struct pod_resources list = { 0 };

	(void)state;
	grant(&pods, 3, 100);
	grant(&pods, 3, 101);
	assert_int_equal(pod_allocation(&pods.items[0], FAST)->count +
				 pod_allocation(&pods.items[1], FAST)->count,
			 1);
	pod_resources_clear(&pods);

	grant(&pods, 3, 100);
	assert_false(update(&pods, &list, 105));
	assert_int_equal(pods.count, 1);
	slots_hold(&list, "ml/a", "fast", "numa0-3", 1);
	assert_false(update(&pods, &list, 106));
	assert_int_equal(pods.count, 1);
	assert_non_null(pod_resources_find(&pods, "ml/a"));
}

static void test_an_allocation_that_no_list_shows_runs_out(void **state)
{
	CLEANUP(pod_resources_clear) struct pod_resources pods = { 0 };
	struct pod_resources list = { 0 };

	(void)state;
	grant(&pods, 0, 100);
	assert_true(update(&pods, &list, 110));
	assert_int_equal(pods.count, 0);
}

static void test_a_pod_whose_slot_is_allocated_again_is_gone_whatever_older_lists_say(void **state)
{
	CLEANUP(pod_resources_clear) struct pod_resources pods = { 0 };
	struct pod_resources list = { 0 };

	(void)state;
	slots_hold(&pods, "ml/old", "fast", "numa0-0", 2);
	slots_hold(&pods, "ml/other", "fast", "numa0-2", 1);
	grant(&pods, 1, 100);
	assert_int_equal(pod_resources_find(&pods, "ml/old")->gone_usec, 100);
	assert_int_equal(pod_resources_find(&pods, "ml/other")->gone_usec, 0);

	slots_hold(&list, "ml/old", "fast", "numa0-0", 2);
	update(&pods, &list, 99);
	assert_int_equal(pod_resources_find(&pods, "ml/old")->gone_usec, 100);
}

static void test_a_pod_that_is_no_longer_listed_is_remembered_for_a_while(void **state)
{
	CLEANUP(pod_resources_clear) struct pod_resources pods = { 0 };
	struct pod_resources list = { 0 };

	(void)state;
	slots_hold(&pods, "ml/a", "fast", "any-0", 1);
	assert_true(update(&pods, &list, 100));
	assert_false(update(&pods, &list, 159));
	assert_int_equal(pod_resources_find(&pods, "ml/a")->gone_usec, 101);
	update(&pods, &list, 160);
	assert_null(pod_resources_find(&pods, "ml/a"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_ids_have_one_spelling),
		cmocka_unit_test(test_an_allocation_counts_once_until_a_later_list_shows_it),
		cmocka_unit_test(test_an_allocation_that_no_list_shows_runs_out),
		cmocka_unit_test(
			test_a_pod_whose_slot_is_allocated_again_is_gone_whatever_older_lists_say),
		cmocka_unit_test(test_a_pod_that_is_no_longer_listed_is_remembered_for_a_while),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
