/* SPDX-License-Identifier: Apache-2.0 */
#include "sources/deviceplugin/known.h"
#include "slots_node.h"
#include "sources/deviceplugin/checkpoint.h"

#define OFFERS CLEANUP(offers_clear) struct offers

static void parse(const char *held, const char *healthy, struct offers *offers)
{
	struct error error;
	char text[512];

	TEXT_FORMAT(
		text,
		"{\"Data\": {\"PodDeviceEntries\": [{\"ResourceName\": \"vfplug.io/a\", \"DeviceIDs\": {\"0\": [%s]}}], \"RegisteredDevices\": {\"vfplug.io/a\": [%s]}}}",
		held, healthy);
	assert_int_equal(checkpoint_parse(text, strlen(text), offers, &error), 0);
}

static void test_known_units_join_the_offer_in_order_and_once(void **state)
{
	static const char *const ids[] = { "numa0-1", "numa1-0", "any-0" };
	OFFERS offers = { 0 };
	OFFERS known = { 0 };

	(void)state;
	parse("", "\"numa1-0\"", &offers);
	offers.items[0].units[0].healthy = false;
	parse("\"any-0\", \"0000:41:10.0\"", "\"any-0\", \"numa1-0\", \"numa0-1\"", &known);
	assert_int_equal(offers_add_known(&offers, &known), 0);
	assert_int_equal(offers.items[0].count, ARRAY_SIZE(ids));
	for (size_t i = 0; i < ARRAY_SIZE(ids); i++) {
		assert_string_equal(unit_id(offers.items[0].units[i].unit).text, ids[i]);
		assert_true(offers.items[0].units[i].healthy);
	}
}

static void test_only_a_held_unit_stays_known_once_it_has_been_healthy(void **state)
{
	OFFERS offers = { 0 };
	OFFERS known = { 0 };

	(void)state;
	parse("", "\"any-0\", \"any-1\"", &offers);
	parse("\"any-1\"", "\"any-0\", \"any-1\"", &known);
	assert_int_equal(offers_add_known(&offers, &known), 0);
	offers.items[0].units[0].healthy = offers.items[0].units[1].healthy = false;
	assert_int_equal(offers_add_known(&offers, &known), 0);
	assert_false(offers.items[0].units[0].healthy);
	assert_true(offers.items[0].units[1].healthy);
}

static void test_only_a_holder_of_a_known_resource_shows_that_pods_have_come(void **state)
{
	CLEANUP(books_clear) struct books books = { 0 };
	OFFERS known = { 0 };

	(void)state;
	parse("\"any-1\"", "", &known);
	assert_non_null(books_add(&books, "kube-system/etcd"));
	slots_hold(&books, "ml/other", "b", "any-1", 1);
	assert_false(books_hold_known(&books, &known));
	slots_hold(&books, "ml/old", "a", "any-1", 1);
	assert_true(books_hold_known(&books, &known));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_known_units_join_the_offer_in_order_and_once),
		cmocka_unit_test(test_only_a_held_unit_stays_known_once_it_has_been_healthy),
		cmocka_unit_test(test_only_a_holder_of_a_known_resource_shows_that_pods_have_come),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
