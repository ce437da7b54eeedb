/* SPDX-License-Identifier: Apache-2.0 */
#include "plan/plan.h"
#include "sources/deviceplugin/advertisement.h"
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

#define DEVICES_MAX 10

struct bench {
	struct config *config;
	struct pod_resources pods;
	struct hardware hardware[DEVICES_MAX];
	struct candidate candidates[DEVICES_MAX];
	size_t count;
	struct usage usage;
	struct unit_lists lists;
	struct buffer text;
};

static int setup(void **state)
{
	struct bench *bench = calloc(1, sizeof(*bench));

	assert_non_null(bench);
	bench->config = slots_config(yaml);
	bench->usage = (struct usage){ .config = bench->config, .pods = &bench->pods };
	*state = bench;
	return 0;
}

static int teardown(void **state)
{
	struct bench *bench = *state;

	buffer_clear(&bench->text);
	unit_lists_clear(&bench->lists);
	usage_clear(&bench->usage);
	pod_resources_clear(&bench->pods);
	config_free(&bench->config);
	free(bench);
	return 0;
}

/* The first character of the PF's name is its NUMA node. */
static void add(struct bench *bench, const char *pool, const char *pf, size_t count,
		struct candidate candidate)
{
	for (; count > 0; count--, bench->count++) {
		struct hardware *hardware = &bench->hardware[bench->count];

		*hardware = (struct hardware){ .is_vf = true, .numa_node = pf[0] - '0' };
		TEXT_COPY(hardware->pf_pci, pf);
		candidate.hardware = hardware;
		candidate.pool = pool;
		candidate.pf_speed_mbps = 10000;
		bench->candidates[bench->count] = candidate;
	}
}

static struct candidate held_by(const char *title, uint32_t mbps, bool draining)
{
	return (struct candidate){ .availability = CANDIDATE_TAKEN,
				   .holder = title,
				   .booked_mbps = mbps,
				   .draining = draining };
}

#define FREE ((struct candidate){ .availability = CANDIDATE_FREE })
#define CLOSED ((struct candidate){ .availability = CANDIDATE_UNAVAILABLE })

static void advertise(struct bench *bench)
{
	assert_int_equal(usage_gather(&bench->usage, bench->candidates, bench->count), 0);
	for (size_t i = 0; i < bench->count; i++)
		if (bench->candidates[i].holder)
			bench->usage.devices[i].pod =
				pod_resources_find(&bench->pods, bench->candidates[i].holder);
	assert_int_equal(advertisement_make(&bench->usage, &bench->lists), 0);
}

static const struct unit_list *list_of(struct bench *bench, const char *name)
{
	char resource[64];

	if (!bench->lists.count)
		advertise(bench);
	TEXT_FORMAT(resource, "vfplug.io/%s", name);
	return unit_lists_find(&bench->lists, resource);
}

/* The ids, with "!" before the unhealthy ones. */
static const char *units(struct bench *bench, const char *name)
{
	const struct unit_list *list = list_of(bench, name);

	buffer_clear(&bench->text);
	for (size_t i = 0; i < list->count; i++)
		buffer_printf(&bench->text, "%s%s%s", i ? " " : "",
			      list->units[i].healthy ? "" : "!", unit_id(list->units[i]).text);
	return buffer_text(&bench->text);
}

/* "HEALTHY/ALL". */
static const char *counts(struct bench *bench, const char *name)
{
	const struct unit_list *list = list_of(bench, name);
	size_t healthy = 0;

	for (size_t i = 0; i < list->count; i++)
		healthy += list->units[i].healthy;
	buffer_clear(&bench->text);
	buffer_printf(&bench->text, "%zu/%zu", healthy, list->count);
	return buffer_text(&bench->text);
}

static void test_each_device_is_a_slot_on_its_node(void **state)
{
	add(*state, "a", "0", 2, FREE);
	add(*state, "a", "1", 1, (struct candidate){ .availability = CANDIDATE_SOON });
	add(*state, "a", "1", 1, CLOSED);
	assert_string_equal(units(*state, "a"), "numa0-0 numa0-1 numa1-0 !numa1-1");
	assert_string_equal(counts(*state, "a-bandwidth"), "20/20");
	assert_string_equal(units(*state, "d"), "");
	assert_null(list_of(*state, "d-bandwidth"));
}

static void test_a_dead_pf_takes_the_slots_of_its_node_the_held_ones_last(void **state)
{
	struct bench *bench = *state;

	slots_hold(&bench->pods, "ml/x", "a", "numa0-2", 1);
	slots_hold(&bench->pods, "ml/y", "a", "numa1-0", 1);
	slots_hold(&bench->pods, "ml/y", "a-bandwidth", "numa1-0", 3);
	add(bench, "a", "0-dead", 1, held_by("ml/x", 0, true));
	add(bench, "a", "0-dead", 1, CLOSED);
	add(bench, "a", "0", 1, FREE);
	add(bench, "a", "1-dead", 1, held_by("ml/y", 3000, true));
	assert_string_equal(units(bench, "a"), "!numa0-0 !numa0-1 numa0-2 !numa1-0");
	assert_string_equal(counts(bench, "a-bandwidth"), "10/30");
}

/* The kubelet promises no order, and a unit can be in a pod and in a new allocation at once. */
static void test_health_goes_by_id_and_not_by_the_order_of_the_pods(void **state)
{
	struct bench *bench = *state;

	slots_hold(&bench->pods, "ml/y", "a", "numa0-1", 1);
	slots_hold(&bench->pods, "ml/x", "a", "numa0-0", 1);
	slots_hold(&bench->pods, "ml/z", "a", "numa0-0", 1);
	add(bench, "a", "0", 1, held_by("ml/x", 0, false));
	add(bench, "a", "0", 1, held_by("ml/y", 0, true));
	assert_string_equal(units(bench, "a"), "numa0-0 !numa0-1");
}

static void test_slots_follow_a_pod_that_has_its_device_on_another_node(void **state)
{
	struct bench *bench = *state;

	slots_hold(&bench->pods, "ml/x", "a", "numa0-0", 2);
	add(bench, "a", "0", 1, held_by("ml/x", 0, false));
	add(bench, "a", "0", 1, FREE);
	add(bench, "a", "1", 1, held_by("ml/x", 0, false));
	add(bench, "a", "1", 1, FREE);
	assert_string_equal(units(bench, "a"), "numa0-0 numa0-1 numa0-2 numa1-0");
}

static void test_a_pending_slot_that_its_node_cannot_serve_costs_a_slot_on_another(void **state)
{
	struct bench *bench = *state;

	slots_hold(&bench->pods, "ml/x", "a", "numa0-0", 1);
	add(bench, "a", "0", 1, CLOSED);
	add(bench, "a", "1", 2, FREE);
	assert_string_equal(units(bench, "a"), "numa0-0 numa1-0 !numa1-1");
}

static void test_a_held_slot_stays_listed_when_its_devices_have_gone(void **state)
{
	struct bench *bench = *state;

	slots_hold(&bench->pods, "ml/x", "a", "numa1-4000000000", 1);
	assert_string_equal(units(bench, "a"), "!numa1-4000000000");
}

static void test_bandwidth_held_without_units_is_taken_off_in_whole_units(void **state)
{
	struct bench *bench = *state;

	slots_hold(&bench->pods, "ml/x", "a-bandwidth", "numa0-8", 2);
	add(bench, "a", "0", 1, held_by("ml/x", 1500, false));
	add(bench, "a", "0", 1, held_by("outside", 2100, false));
	add(bench, "a", "0", 1,
	    (struct candidate){ .availability = CANDIDATE_UNAVAILABLE, .booked_mbps = 1000 });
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
	add(*state, "b", "0", 1, held_by("outside", 8000, false));
	assert_string_equal(counts(*state, "a-bandwidth"), "2/5");
	assert_string_equal(counts(*state, "b-bandwidth"), "0/5");
}

static void test_a_pool_never_advertises_more_than_its_parts(void **state)
{
	struct bench *bench = *state;

	slots_hold(&bench->pods, "ml/x", "a-bandwidth", "numa0-0", 8);
	add(bench, "a", "0x", 1, held_by("ml/x", 8000, false));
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
	assert_true(list_of(*state, "c-bandwidth")->cut);
}

static void test_an_allocation_needs_as_many_healthy_units_and_not_the_same(void **state)
{
	const struct unit asked[] = { UNIT(0, 2), UNIT(0, 0), UNIT(0, 3) };
	struct bench *bench = *state;

	slots_hold(&bench->pods, "ml/x", "a", "numa0-0", 1);
	add(bench, "a", "0", 2, FREE);
	add(bench, "a", "0", 2, CLOSED);
	assert_string_equal(units(bench, "a"), "numa0-0 numa0-1 !numa0-2 !numa0-3");
	assert_true(advertisement_covers(list_of(bench, "a"), asked, 2));
	assert_false(advertisement_covers(list_of(bench, "a"), asked, 3));
}

#define RAILS "{pool: a, count: 2, placement: onePerPf, minTxRate: 3G}"
#define POLICY(name, interface) \
	"- {name: " name ", match: {namespaces: ml}, interfaces: [" interface "]}\n"

static void use_policies(struct bench *bench, const char *policies)
{
	char text[1024];

	TEXT_FORMAT(text, "pools: [{name: a, selectors: {pfNames: a}}]\npolicies:\n%s", policies);
	config_free(&bench->config);
	bench->usage.config = bench->config = slots_config(text);
}

static void test_a_rail_that_is_out_leaves_nothing_to_offer(void **state)
{
	use_policies(*state, POLICY("two", RAILS));
	add(*state, "a", "0", 3, FREE);
	add(*state, "a", "1", 3, CLOSED);
	assert_string_equal(counts(*state, "a"), "0/6");
}

static void test_smaller_pods_still_fit_beside_a_pod_on_a_dead_rail(void **state)
{
	struct bench *bench = *state;

	use_policies(bench, POLICY("two", RAILS) POLICY("one", "{pool: a}"));
	slots_hold(&bench->pods, "ml/x", "a", "numa0-0", 1);
	slots_hold(&bench->pods, "ml/x", "a", "numa1-0", 1);
	add(bench, "a", "0", 1, held_by("ml/x", 0, false));
	add(bench, "a", "0", 4, FREE);
	add(bench, "a", "1", 1, held_by("ml/x", 0, true));
	add(bench, "a", "1", 4, CLOSED);
	/* The scheduler takes off the two that are held. */
	assert_string_equal(counts(bench, "a"), "3/10");
}

static void test_the_fullest_rail_decides_and_pending_pods_take_from_each(void **state)
{
	struct bench *bench = *state;

	use_policies(bench, POLICY("two", RAILS));
	slots_hold(&bench->pods, "ml/x", "a", "numa1-0", 2);
	add(bench, "a", "0", 2, FREE);
	add(bench, "a", "1", 4, FREE);
	add(bench, "a", "2", 4, FREE);
	assert_string_equal(counts(bench, "a"), "4/10");
}

static void test_a_rail_without_bandwidth_withdraws_that_of_the_others(void **state)
{
	use_policies(*state, POLICY("two", RAILS));
	add(*state, "a", "0", 2, FREE);
	add(*state, "a", "1", 1, FREE);
	add(*state, "a", "1", 1, held_by("_local/x", 8000, false));
	assert_string_equal(counts(*state, "a"), "2/4");
	assert_string_equal(counts(*state, "a-bandwidth"), "0/20");
}

static void test_pods_that_may_ask_for_fewer_rails_still_fit(void **state)
{
	use_policies(*state, POLICY("some", "{pool: a, podRequest: {}, rails: [{}, {}, {}]}"));
	add(*state, "a", "0", 3, FREE);
	add(*state, "a", "1", 3, FREE);
	add(*state, "a", "2", 3, CLOSED);
	assert_string_equal(counts(*state, "a"), "2/9");
}

static void test_a_bond_needs_a_slot_on_each_of_its_rails(void **state)
{
	use_policies(*state, POLICY("bond", "{pool: a, bond: {}, podRequest: {}}"));
	add(*state, "a", "0", 4, FREE);
	add(*state, "a", "1", 1, FREE);
	assert_string_equal(counts(*state, "a"), "2/5");
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, setup, teardown)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(test_each_device_is_a_slot_on_its_node),
		TEST(test_a_dead_pf_takes_the_slots_of_its_node_the_held_ones_last),
		TEST(test_health_goes_by_id_and_not_by_the_order_of_the_pods),
		TEST(test_slots_follow_a_pod_that_has_its_device_on_another_node),
		TEST(test_a_pending_slot_that_its_node_cannot_serve_costs_a_slot_on_another),
		TEST(test_a_held_slot_stays_listed_when_its_devices_have_gone),
		TEST(test_bandwidth_held_without_units_is_taken_off_in_whole_units),
		TEST(test_pools_on_one_pf_divide_its_speed),
		TEST(test_what_one_pool_takes_past_its_part_is_missing_in_the_other),
		TEST(test_a_pool_never_advertises_more_than_its_parts),
		TEST(test_tiny_units_stop_at_the_limit),
		TEST(test_a_rail_that_is_out_leaves_nothing_to_offer),
		TEST(test_smaller_pods_still_fit_beside_a_pod_on_a_dead_rail),
		TEST(test_the_fullest_rail_decides_and_pending_pods_take_from_each),
		TEST(test_a_rail_without_bandwidth_withdraws_that_of_the_others),
		TEST(test_pods_that_may_ask_for_fewer_rails_still_fit),
		TEST(test_a_bond_needs_a_slot_on_each_of_its_rails),
		TEST(test_an_allocation_needs_as_many_healthy_units_and_not_the_same),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
