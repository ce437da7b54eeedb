/* SPDX-License-Identifier: Apache-2.0 */
#include "base/cleanup.h"
#include "counters/table.h"
#include "unit.h"

static bool drop_unless_kept(void *kept, const char *key, void *value)
{
	(void)value;
	return strcmp(key, kept) != 0;
}

static void empty(struct table *table)
{
	while (table->count > 0)
		table_sweep(table, drop_unless_kept, "");
}

static void test_keys_are_found_in_any_order(void **state)
{
	static const char *const keys[] = { "c", "a", "d", "b" };
	CLEANUP(empty) struct table table = { 0 };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		*(size_t *)table_need(&table, keys[i], sizeof(size_t)) = i;
	for (size_t first = 0; first < ARRAY_SIZE(keys); first++)
		for (size_t second = 0; second < ARRAY_SIZE(keys); second++) {
			assert_int_equal(*(size_t *)table_find(&table, keys[first]), first);
			assert_int_equal(*(size_t *)table_find(&table, keys[second]), second);
			assert_null(table_find(&table, "bb"));
		}
	assert_null(table_find(&table, "e"));
}

static void test_a_sweep_spares_what_is_needed_or_cannot_go_yet(void **state)
{
	CLEANUP(empty) struct table table = { 0 };
	const void *needed = table_need(&table, "needed", 1);

	(void)state;
	table_need(&table, "kept", 1);
	table_need(&table, "other", 1);
	table_sweep(&table, drop_unless_kept, "");
	assert_int_equal(table.count, 3);

	assert_ptr_equal(table_need(&table, "needed", 1), needed);
	table_sweep(&table, drop_unless_kept, "kept");
	assert_ptr_equal(table_find(&table, "needed"), needed);
	assert_non_null(table_find(&table, "kept"));
	assert_null(table_find(&table, "other"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_keys_are_found_in_any_order),
		cmocka_unit_test(test_a_sweep_spares_what_is_needed_or_cannot_go_yet),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
