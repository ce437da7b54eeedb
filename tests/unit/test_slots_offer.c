/* SPDX-License-Identifier: Apache-2.0 */
#include "sources/deviceplugin/advertisement.h"
#include "sources/deviceplugin/usage.h"
#include "slots_node.h"

/* Policies reserve bandwidth in a and b, and none in c. Each PF has 10G. */
static const char yaml[] =
	"sources: {kubelet: {dir: /k}}\n"
	"pools:\n"
	"- {name: a, selectors: {pfNames: [a]}}\n"
	"- {name: b, selectors: {pfNames: [b]}}\n"
	"- {name: c, selectors: {pfNames: [c]}, bandwidthUnit: 1M}\n"
	"- {name: d, mode: hostDevice, selectors: {ifNames: [d]}}\n"
	"policies:\n"
	"- name: p\n"
	"  match: {namespaces: [ml]}\n"
	"  interfaces: [{pool: a, minTxRate: 1G}, {pool: b, podRequest: {allow: [minTxRate]}}]\n";

struct bench {
	struct config *config;
	struct books books;
	struct balance balance;
	struct offers offers;
	struct buffer text;
};

static int setup(void **state)
{
	struct bench *bench = calloc(1, sizeof(*bench));

	assert_non_null(bench);
	bench->config = slots_config(yaml);
	bench->balance = (struct balance){ .config = bench->config, .books = &bench->books };
	*state = bench;
	return 0;
}

static int teardown(void **state)
{
	struct bench *bench = *state;

	buffer_clear(&bench->text);
	offers_clear(&bench->offers);
	balance_clear(&bench->balance);
	books_clear(&bench->books);
	config_free(&bench->config);
	free(bench);
	return 0;
}

/* The first character of the PF's name is its NUMA node. */
static void add(struct bench *bench, const char *pool, const char *pf, size_t count, struct row row)
{
	row.pool = config_pool(bench->config, pool);
	row.zone = (uint32_t)(pf[0] - '0');
	while (count--)
		assert_int_equal(balance_add(&bench->balance, &row, pf, 10000), 0);
}

static struct row held_by(const struct bench *bench, const char *title, uint32_t mbps, bool doomed)
{
	return (struct row){ .state = ROW_HELD,
			     .holder = books_find(&bench->books, title),
			     .booked_mbps = mbps,
			     .doomed = doomed };
}

#define FREE ((struct row){ .state = ROW_FREE })
#define CLOSED ((struct row){ .state = ROW_CLOSED })

static const struct offer *offer_of(struct bench *bench, const char *name)
{
	char resource[64];

	if (!bench->offers.count)
		assert_int_equal(offers_make(&bench->balance, &bench->offers), 0);
	TEXT_FORMAT(resource, "vfplug.io/%s", name);
	return offers_find(&bench->offers, resource);
}

/* The ids, with "!" before the unhealthy ones. */
static const char *units(struct bench *bench, const char *name)
{
	const struct offer *offer = offer_of(bench, name);

	buffer_clear(&bench->text);
	for (size_t i = 0; i < offer->count; i++)
		buffer_printf(&bench->text, "%s%s%s", i ? " " : "",
			      offer->units[i].healthy ? "" : "!",
			      unit_id(offer->units[i].unit).text);
	return buffer_text(&bench->text);
}

/* "HEALTHY/ALL". */
static const char *counts(struct bench *bench, const char *name)
{
	const struct offer *offer = offer_of(bench, name);
	size_t healthy = 0;

	for (size_t i = 0; i < offer->count; i++)
		healthy += offer->units[i].healthy;
	buffer_clear(&bench->text);
	buffer_printf(&bench->text, "%zu/%zu", healthy, offer->count);
	return buffer_text(&bench->text);
}

static void test_each_device_is_a_slot_on_its_node(void **state)
{
	add(*state, "a", "0", 2, FREE);
	add(*state, "a", "1", 1, (struct row){ .state = ROW_SOON });
	add(*state, "a", "1", 1, CLOSED);
	assert_string_equal(units(*state, "a"), "numa0-0 numa0-1 numa1-0 !numa1-1");
	assert_string_equal(counts(*state, "a-bandwidth"), "20/20");
	assert_string_equal(units(*state, "d"), "");
	assert_null(offer_of(*state, "d-bandwidth"));
}

static void test_a_dead_port_takes_the_slots_of_its_node_the_held_ones_last(void **state)
{
	struct bench *bench = *state;

	slots_hold(&bench->books, "ml/x", "a", "numa0-2", 1);
	slots_hold(&bench->books, "ml/y", "a", "numa1-0", 1);
	slots_hold(&bench->books, "ml/y", "a-bandwidth", "numa1-0", 3);
	add(bench, "a", "0-dead", 1, held_by(bench, "ml/x", 0, true));
	add(bench, "a", "0-dead", 1, CLOSED);
	add(bench, "a", "0", 1, FREE);
	add(bench, "a", "1-dead", 1, held_by(bench, "ml/y", 3000, true));
	assert_string_equal(units(bench, "a"), "!numa0-0 !numa0-1 numa0-2 !numa1-0");
	assert_string_equal(counts(bench, "a-bandwidth"), "10/30");
}

/* The kubelet promises no order, and a unit can be in a pod and in a new allocation at once. */
static void test_health_goes_by_id_and_not_by_the_order_of_the_pods(void **state)
{
	struct bench *bench = *state;

	slots_hold(&bench->books, "ml/y", "a", "numa0-1", 1);
	slots_hold(&bench->books, "ml/x", "a", "numa0-0", 1);
	slots_hold(&bench->books, "ml/z", "a", "numa0-0", 1);
	add(bench, "a", "0", 1, held_by(bench, "ml/x", 0, false));
	add(bench, "a", "0", 1, held_by(bench, "ml/y", 0, true));
	assert_string_equal(units(bench, "a"), "numa0-0 !numa0-1");
}

static void test_slots_follow_a_pod_that_has_its_device_on_another_node(void **state)
{
	struct bench *bench = *state;

	slots_hold(&bench->books, "ml/x", "a", "numa0-0", 2);
	add(bench, "a", "0", 1, held_by(bench, "ml/x", 0, false));
	add(bench, "a", "0", 1, FREE);
	add(bench, "a", "1", 1, held_by(bench, "ml/x", 0, false));
	add(bench, "a", "1", 1, FREE);
	assert_string_equal(units(bench, "a"), "numa0-0 numa0-1 numa0-2 numa1-0");
}

static void test_a_promise_that_its_node_cannot_keep_costs_a_slot_on_another(void **state)
{
	struct bench *bench = *state;

	slots_hold(&bench->books, "ml/x", "a", "numa0-0", 1);
	add(bench, "a", "0", 1, CLOSED);
	add(bench, "a", "1", 2, FREE);
	assert_string_equal(units(bench, "a"), "numa0-0 numa1-0 !numa1-1");
}

static void test_a_held_slot_stays_listed_when_its_devices_have_gone(void **state)
{
	struct bench *bench = *state;

	slots_hold(&bench->books, "ml/x", "a", "numa1-4000000000", 1);
	assert_string_equal(units(bench, "a"), "!numa1-4000000000");
}

static void test_bandwidth_outside_the_books_is_taken_off_in_whole_units(void **state)
{
	struct bench *bench = *state;

	slots_hold(&bench->books, "ml/x", "a-bandwidth", "numa0-8", 2);
	add(bench, "a", "0", 1, held_by(bench, "ml/x", 1500, false));
	add(bench, "a", "0", 1, held_by(bench, "outside", 2100, false));
	add(bench, "a", "0", 1, (struct row){ .state = ROW_CLOSED, .booked_mbps = 1000 });
	assert_string_equal(
		units(bench, "a-bandwidth"),
		"numa0-0 numa0-1 numa0-2 numa0-3 !numa0-4 !numa0-5 !numa0-6 !numa0-7 numa0-8 numa0-9");
}

static void test_pools_on_one_pf_divide_its_speed(void **state)
{
	add(*state, "a", "0", 3, FREE);
	add(*state, "b", "0", 2, FREE);
	add(*state, "c", "0", 5, FREE);
	assert_string_equal(counts(*state, "a-bandwidth"), "6/6");
	assert_string_equal(counts(*state, "b-bandwidth"), "4/4");
	assert_string_equal(counts(*state, "c-bandwidth"), "0/0");
}

static void test_what_one_pool_takes_past_its_part_is_missing_in_the_other(void **state)
{
	add(*state, "a", "0", 1, FREE);
	add(*state, "b", "0", 1, held_by(*state, "outside", 8000, false));
	assert_string_equal(counts(*state, "a-bandwidth"), "2/5");
	assert_string_equal(counts(*state, "b-bandwidth"), "0/5");
}

static void test_a_pool_never_offers_more_than_its_parts(void **state)
{
	struct bench *bench = *state;

	slots_hold(&bench->books, "ml/x", "a-bandwidth", "numa0-0", 8);
	add(bench, "a", "0x", 1, held_by(bench, "ml/x", 8000, false));
	add(bench, "a", "0y", 1, FREE);
	add(bench, "b", "0x", 1, FREE);
	add(bench, "b", "0y", 1, FREE);
	assert_string_equal(counts(bench, "a-bandwidth"), "10/10");
	assert_string_equal(counts(bench, "b-bandwidth"), "7/10");
}

static void test_tiny_units_stop_at_the_limit(void **state)
{
	add(*state, "c", "0", 1, FREE);
	add(*state, "c", "1", 1, FREE);
	assert_string_equal(counts(*state, "c-bandwidth"), "16384/16384");
	assert_true(offer_of(*state, "c-bandwidth")->cut);
}

static void test_an_allocation_needs_as_many_healthy_units_and_not_the_same(void **state)
{
	const struct unit asked[] = { { 0, 2 }, { 0, 0 }, { 0, 3 } };
	struct bench *bench = *state;

	slots_hold(&bench->books, "ml/x", "a", "numa0-0", 1);
	add(bench, "a", "0", 2, FREE);
	add(bench, "a", "0", 2, CLOSED);
	assert_string_equal(units(bench, "a"), "numa0-0 numa0-1 !numa0-2 !numa0-3");
	assert_true(offer_covers(offer_of(bench, "a"), asked, 2));
	assert_false(offer_covers(offer_of(bench, "a"), asked, 3));
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, setup, teardown)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(test_each_device_is_a_slot_on_its_node),
		TEST(test_a_dead_port_takes_the_slots_of_its_node_the_held_ones_last),
		TEST(test_health_goes_by_id_and_not_by_the_order_of_the_pods),
		TEST(test_slots_follow_a_pod_that_has_its_device_on_another_node),
		TEST(test_a_promise_that_its_node_cannot_keep_costs_a_slot_on_another),
		TEST(test_a_held_slot_stays_listed_when_its_devices_have_gone),
		TEST(test_bandwidth_outside_the_books_is_taken_off_in_whole_units),
		TEST(test_pools_on_one_pf_divide_its_speed),
		TEST(test_what_one_pool_takes_past_its_part_is_missing_in_the_other),
		TEST(test_a_pool_never_offers_more_than_its_parts),
		TEST(test_tiny_units_stop_at_the_limit),
		TEST(test_an_allocation_needs_as_many_healthy_units_and_not_the_same),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
