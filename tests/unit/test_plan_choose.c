/* SPDX-License-Identifier: Apache-2.0 */
#include "base/buffer.h"
#include "plan_node.h"

/* A letter for each device, in the order of enum availability, and a space between PFs. */
static struct node *node_new(const char *layout)
{
	static const char letters[] = "fstu";
	struct node *node = calloc(1, sizeof(*node));
	unsigned int pf = 0;

	node_reset(node);
	for (; *layout; layout++)
		if (*layout == ' ')
			pf++;
		else
			node_add(node, "fast", pf, strchr(letters, *layout) - letters);
	return node;
}

static void expect_chosen(struct node *node, const char *indexes)
{
	CLEANUP(buffer_clear) struct buffer text = { 0 };

	assert_int_equal(node_choose(node), 0);
	for (size_t i = 0; i < node->plan.count; i++)
		buffer_printf(&text, "%s%zu", i ? " " : "", node->ifaces[i].candidate);
	assert_string_equal(buffer_text(&text), indexes);
}

static void expect_placed(const char *layout, enum placement placement, uint32_t count,
			  const char *indexes)
{
	CLEANUP(pointer_free) struct node *node = node_new(layout);

	node_want(node, "fast", placement, count);
	expect_chosen(node, indexes);
}

static void test_spread_alternates_within_and_between_workloads(void **state)
{
	(void)state;
	expect_placed("fff fff", PLACEMENT_SPREAD, 3, "0 3 1");
	expect_placed("tff fff", PLACEMENT_SPREAD, 1, "3");
	expect_placed("tff tff", PLACEMENT_SPREAD, 1, "1");
	expect_placed("ttf fff", PLACEMENT_SPREAD, 2, "3 2");
}

static void test_pack_takes_the_fewest_and_fullest_pfs(void **state)
{
	(void)state;
	expect_placed("fff tff ttf", PLACEMENT_PACK, 1, "8");
	expect_placed("fff tff ttf", PLACEMENT_PACK, 2, "4 5");
	expect_placed("fff tff ttf", PLACEMENT_PACK, 4, "0 1 2 8");
}

static void test_free_devices_go_first_unless_placement_forbids(void **state)
{
	(void)state;
	expect_placed("ss sff", PLACEMENT_SPREAD, 3, "3 4 0");
	expect_placed("ss f f", PLACEMENT_PACK, 2, "2 3");
	expect_placed("ssf f f", PLACEMENT_ONE_PER_PF, 2, "2 3");
	expect_placed("ff s", PLACEMENT_ONE_PER_PF, 2, "0 2");
}

static void test_one_per_pf_is_served_before_earlier_groups(void **state)
{
	CLEANUP(pointer_free) struct node *node = node_new("f ff");

	(void)state;
	node_want(node, "fast", PLACEMENT_PACK, 1);
	node_want(node, "fast", PLACEMENT_ONE_PER_PF, 2);
	expect_chosen(node, "2 0 1");
}

static void test_a_rail_is_the_same_whatever_is_free_or_near(void **state)
{
	CLEANUP(pointer_free) struct node *node = node_new("ts ff fff");

	(void)state;
	for (size_t i = 0; i < node->count; i++) {
		node->hardware[i].numa_node = i >= 2;
		node->candidates[i].nearness = i >= 4;
	}
	node_want(node, "fast", PLACEMENT_ONE_PER_PF, 2);
	node_want_numa(node, NUMA_PREFER, 2);
	expect_chosen(node, "1 2");
	node->candidates[1].availability = CANDIDATE_UNAVAILABLE;
	assert_int_equal(node_choose(node), -ENOSPC);
	assert_contains(node->error.message,
			"needs rail 1 (0) of pool \"fast\", which is exhausted");
}

static void test_listed_rails_keep_their_places_for_shares_too(void **state)
{
	CLEANUP(pointer_free) struct node *node = node_new("f f f");
	static const char *const hcas[] = { "a", "b", "c" };

	(void)state;
	for (uint32_t i = 0; i < 3; i++) {
		node->candidates[i].share_of = hcas[i];
		node->candidates[i].rail = 3 - i;
	}
	node_want(node, "fast", PLACEMENT_ONE_PER_PF, 2);
	expect_chosen(node, "2 1");
	node->count = 2;
	assert_int_equal(node_choose(node), -ENOSPC);
	assert_contains(node->error.message, "rail 1 of pool \"fast\", which has no devices");
}

static void test_one_per_pf_refuses_vfs_of_one_pf_but_not_whole_devices(void **state)
{
	CLEANUP(pointer_free) struct node *node = node_new("ff t");

	(void)state;
	node_want(node, "fast", PLACEMENT_ONE_PER_PF, 2);
	assert_int_equal(node_choose(node), -ENOSPC);
	assert_string_equal(
		node->error.message,
		"policy \"p\" needs rail 2 (1) of pool \"fast\", which is exhausted: 1 needed, 0 of 1 free; held by ml/w2");
	for (size_t i = 0; i < node->count; i++)
		node->hardware[i].is_vf = false;
	expect_chosen(node, "0 1");
}

static void test_exhausted_pool_names_holders_and_unavailable_devices(void **state)
{
	CLEANUP(pointer_free) struct node *node = node_new("fttt u");

	(void)state;
	node->candidates[3].holder = "ml/w1";
	node_want(node, "fast", PLACEMENT_SPREAD, 2);
	assert_int_equal(node_choose(node), -ENOSPC);
	assert_string_equal(
		node->error.message,
		"pool \"fast\" is exhausted: 2 needed, 1 of 5 free; held by ml/w1 (2), ml/w2; unavailable: d4 (no carrier)");
	for (int i = 0; i < 18; i++)
		node_add(node, "fast", 0, CANDIDATE_TAKEN);
	assert_int_equal(node_choose(node), -ENOSPC);
	assert_contains(node->error.message, " and 12 more; unavailable");
	node->count = 0;
	assert_int_equal(node_choose(node), -ENOSPC);
	assert_string_equal(node->error.message, "pool \"fast\" has no devices on this node");
}

static void test_mac_and_address_have_one_holder_in_a_pool(void **state)
{
	CLEANUP(pointer_free) struct node *node = node_new("tff");
	struct address address = { 0 };
	struct settings held = { .addressing = { .addresses = &address, .address_count = 1 } };

	(void)state;
	assert_int_equal(hwaddr_parse("02:00:00:00:00:01", &held.mac), 0);
	assert_int_equal(prefix_parse("192.0.2.7/24", &address.prefix), 0);
	node->candidates[0].held = &held;
	node_want(node, "fast", PLACEMENT_SPREAD, 2);
	assert_false(plan_settings_conflict(&node->ifaces[0].settings, &node->ifaces[1].settings));
	node->ifaces[1].settings.addressing = held.addressing;
	assert_int_equal(node_choose(node), -EADDRINUSE);
	assert_string_equal(node->error.message,
			    "address 192.0.2.7 is already held in pool \"fast\" by ml/w0, on d0");
	node->ifaces[0].settings.mac = held.mac;
	assert_int_equal(node_choose(node), -EADDRINUSE);
	assert_contains(node->error.message, "MAC 02:00:00:00:00:01 is already held");
	node->candidates[0].pool = "other";
	expect_chosen(node, "1 2");
	node->ifaces[1].settings.mac = held.mac;
	assert_int_equal(node_choose(node), -EADDRINUSE);
	assert_contains(node->error.message, "asked for twice in pool \"fast\"");
}

static void test_largest_plan_fits_on_the_largest_node(void **state)
{
	CLEANUP(pointer_free) struct node *node = node_new("");

	(void)state;
	for (unsigned int i = 0; i < VFPLUG_DEVICES_MAX; i++)
		node_add(node, "fast", i, CANDIDATE_FREE);
	for (unsigned int i = 0; i < VFPLUG_INTERFACES_MAX; i++)
		node_want(node, "fast", PLACEMENT_SPREAD, 1);
	assert_int_equal(node_choose(node), 0);
	for (size_t i = 0; i < node->plan.count; i++)
		assert_int_equal(node->ifaces[i].candidate, i);

	for (unsigned int i = 0; i < VFPLUG_DEVICES_MAX; i++)
		node->candidates[i].rail = VFPLUG_DEVICES_MAX - i;
	node_forget_wants(node);
	node_want(node, "fast", PLACEMENT_ONE_PER_PF, VFPLUG_INTERFACES_MAX);
	assert_int_equal(node_choose(node), 0);
	for (size_t i = 0; i < node->plan.count; i++)
		assert_int_equal(node->ifaces[i].candidate, VFPLUG_DEVICES_MAX - 1 - i);
}

static bool is_on_pf(const struct node *node, size_t device, unsigned int pf)
{
	return strtoul(node->hardware[device].pf_pci, NULL, 10) == pf;
}

static void set_speed(struct node *node, unsigned int pf, uint32_t speed_mbps)
{
	for (size_t i = 0; i < node->count; i++)
		if (is_on_pf(node, i, pf))
			node->candidates[i].pf_speed_mbps = speed_mbps;
}

static void set_numa_node(struct node *node, unsigned int pf, int32_t numa_node)
{
	for (size_t i = 0; i < node->count; i++)
		if (is_on_pf(node, i, pf))
			node->hardware[i].numa_node = numa_node;
}

static void want_rate(struct node *node, uint32_t count, uint32_t rate_mbps)
{
	node_want(node, "fast", PLACEMENT_SPREAD, count);
	node_want_rate(node, rate_mbps);
}

static void expect_refused(struct node *node, const char *message)
{
	assert_int_equal(node_choose(node), -ENOSPC);
	assert_string_equal(node->error.message, message);
}

static void expect_trace(struct node *node, const char *lines)
{
	CLEANUP(strv_clear) struct strv trace = { 0 };
	CLEANUP(buffer_clear) struct buffer text = { 0 };

	plan_choose(&node->plan, node->candidates, node->count, &trace, &node->error);
	for (size_t i = 0; i < trace.count; i++)
		buffer_printf(&text, "%s\n", trace.items[i]);
	assert_string_equal(buffer_text(&text), lines);
}

static void test_guid_has_one_holder_in_a_pool(void **state)
{
	CLEANUP(pointer_free) struct node *node = node_new("tf");
	const struct settings held = { .guid = 0x0200000000000001 };

	(void)state;
	node->candidates[0].held = &held;
	node_want(node, "fast", PLACEMENT_SPREAD, 1);
	node->ifaces[0].settings.guid = held.guid;
	assert_int_equal(node_choose(node), -EADDRINUSE);
	assert_string_equal(
		node->error.message,
		"GUID 02:00:00:00:00:00:00:01 is already held in pool \"fast\" by ml/w0, on d0");
	node->ifaces[0].settings.guid++;
	expect_chosen(node, "1");
}

static void test_numa_is_preferred_required_or_ignored(void **state)
{
	CLEANUP(pointer_free) struct node *node = node_new("fff tff");

	(void)state;
	set_numa_node(node, 0, 0);
	set_numa_node(node, 1, 1);
	node_want(node, "fast", PLACEMENT_SPREAD, 2);
	node_want_numa(node, NUMA_PREFER, 1 << 1);
	expect_chosen(node, "4 5");
	node_want_numa(node, NUMA_IGNORE, 1 << 1);
	expect_chosen(node, "0 4");

	node->candidates[5].availability = CANDIDATE_SOON;
	node_want_numa(node, NUMA_PREFER, 1 << 1);
	expect_chosen(node, "4 0");
	node_want_numa(node, NUMA_REQUIRE, 1 << 1);
	expect_chosen(node, "4 5");

	node->candidates[5].availability = CANDIDATE_TAKEN;
	expect_refused(
		node,
		"pool \"fast\" has too few free devices on NUMA node 1, which numa: require asks for: 2 needed, 1 there; 3 free on other nodes; held by ml/w3, ml/w5");
	set_numa_node(node, 0, -1);
	expect_chosen(node, "0 4");
}

static void test_numa_cannot_be_required_of_a_workload_on_unknown_nodes(void **state)
{
	CLEANUP(pointer_free) struct node *node = node_new("f");

	(void)state;
	node_want(node, "fast", PLACEMENT_SPREAD, 1);
	node->ifaces[0].numa_unknown = "sources.kubelet is off";
	expect_chosen(node, "0");
	node_want_numa(node, NUMA_REQUIRE, 0);
	assert_int_equal(node_choose(node), -ENODATA);
	assert_string_equal(
		node->error.message,
		"policy \"p\" has numa: require, but the workload's NUMA nodes are unknown: sources.kubelet is off");
}

static void test_nearness_weighs_less_than_the_node_and_more_than_load(void **state)
{
	static const enum placement placements[] = { PLACEMENT_SPREAD, PLACEMENT_PACK };
	CLEANUP(pointer_free) struct node *node = node_new("fff tff f f");

	(void)state;
	for (size_t i = 3; i < 6; i++)
		node->candidates[i].nearness = 1;
	node->candidates[7].nearness = 2;
	set_numa_node(node, 3, 1);
	for (size_t i = 0; i < ARRAY_SIZE(placements); i++) {
		node_forget_wants(node);
		node_want(node, "fast", placements[i], 1);
		expect_chosen(node, "7");
		node_want_numa(node, NUMA_PREFER, 1 << 0);
		expect_chosen(node, "4");
	}
	node->groups[0].placement = PLACEMENT_SPREAD;
	node_want_numa(node, NUMA_IGNORE, 0);
	expect_chosen(node, "0");
}

static void test_rates_are_placed_together(void **state)
{
	CLEANUP(pointer_free) struct node *node = node_new("fff fff");

	(void)state;
	set_speed(node, 0, 9000);
	set_speed(node, 1, 6000);
	want_rate(node, 2, 3000);
	want_rate(node, 1, 8000);
	expect_chosen(node, "3 4 0");

	/* Largest first is not enough here: the 5 must leave the first PF to the 4 and the 3s. */
	node_forget_wants(node);
	set_speed(node, 0, 10000);
	set_speed(node, 1, 5000);
	want_rate(node, 1, 5000);
	want_rate(node, 1, 4000);
	want_rate(node, 2, 3000);
	expect_chosen(node, "3 0 1 2");
	set_speed(node, 0, 9000);
	set_speed(node, 1, 6000);
	expect_chosen(node, "0 1 3 4");
	set_speed(node, 0, 13000);
	set_speed(node, 1, 2000);
	expect_refused(
		node,
		"not enough bandwidth in pool \"fast\" to reserve minTxRate 5000, 4000, 3000, 3000 Mbit/s; of the PFs with a free device, 0 has 13000 of 13000 Mbit/s left, 1 has 2000 of 2000 Mbit/s left");
}

static void test_bandwidth_is_booked_over_all_pools_and_can_be_waited_for(void **state)
{
	CLEANUP(pointer_free) struct node *node = node_new("ft");

	(void)state;
	set_speed(node, 0, 10000);
	node->candidates[1].pool = NULL;
	node->candidates[1].booked_mbps = 6000;
	want_rate(node, 1, 4000);
	expect_chosen(node, "0");
	node_want_rate(node, 4001);
	expect_refused(
		node,
		"not enough bandwidth in pool \"fast\" to reserve minTxRate 4001 Mbit/s; of the PFs with a free device, 0 has 4000 of 10000 Mbit/s left");
	node->candidates[1].availability = CANDIDATE_SOON;
	expect_chosen(node, "0");
	node_add(node, "fast", 1, CANDIDATE_FREE);
	set_speed(node, 1, 5000);
	expect_chosen(node, "2");
}

static void test_slow_or_unknown_link_refuses_only_reservations(void **state)
{
	CLEANUP(pointer_free) struct node *node = node_new("ft");

	(void)state;
	node->candidates[1].booked_mbps = 6000;
	want_rate(node, 1, 1);
	assert_int_equal(node_choose(node), -ENOSPC);
	assert_contains(node->error.message, "the link speed of 0 is unknown");
	set_speed(node, 0, 1000);
	assert_int_equal(node_choose(node), -ENOSPC);
	assert_contains(node->error.message, "0 has 0 of 1000 Mbit/s left");
	node_want_rate(node, 0);
	expect_chosen(node, "0");
}

static void test_an_interface_gets_one_share_of_each_hca(void **state)
{
	CLEANUP(pointer_free) struct node *node = node_new("fff ff");

	(void)state;
	for (size_t i = 0; i < node->count; i++)
		node->candidates[i].share_of = i < 3 ? "ib0" : "ib1";
	node_want(node, "fast", PLACEMENT_PACK, 2);
	expect_chosen(node, "3 0");
	node->candidates[3].availability = node->candidates[4].availability = CANDIDATE_TAKEN;
	expect_refused(
		node,
		"policy \"p\" needs shares of 2 different HCAs, but pool \"fast\" has one left on only 1; rdmaHcaMax is reached on ib1 (2 shares); held by ml/w3, ml/w4");
	node_forget_wants(node);
	node_want(node, "fast", PLACEMENT_PACK, 1);
	node_want(node, "fast", PLACEMENT_PACK, 1);
	expect_chosen(node, "0 1");
	for (size_t i = 0; i < 3; i++)
		node->candidates[i].availability = CANDIDATE_UNAVAILABLE;
	assert_int_equal(node_choose(node), -ENOSPC);
	assert_contains(node->error.message,
			"0 of 5 free; rdmaHcaMax is reached on ib1 (2 shares); held");
}

static struct node *node_of_pfs(unsigned int pfs, unsigned int vfs, uint32_t speed_mbps)
{
	struct node *node = node_new("");

	for (unsigned int i = 0; i < pfs * vfs; i++) {
		node_add(node, "fast", i / vfs, CANDIDATE_FREE);
		node->candidates[i].pf_speed_mbps = speed_mbps;
	}
	return node;
}

/* Even rates cannot fill odd speeds, which no counting shows. */
static void test_search_that_reaches_its_bound_says_so(void **state)
{
	CLEANUP(pointer_free) struct node *node = node_of_pfs(4, 64, 0);
	uint32_t sum = 0;

	(void)state;
	for (uint32_t i = 0; i < 40; i++) {
		want_rate(node, 1, 1000 + 8 * i);
		sum += 1000 + 8 * i;
	}
	for (unsigned int pf = 0; pf < 4; pf++)
		set_speed(node, pf, pf % 2 ? sum / 4 + 1 : sum / 4 - 1);
	assert_int_equal(node_choose(node), -ENOSPC);
	assert_contains(node->error.message,
			"place 40 interfaces in pool \"fast\" reached its limit");
}

static void test_large_plans_of_like_wants_get_an_exact_answer(void **state)
{
	CLEANUP(pointer_free) struct node *node = node_of_pfs(16, 256, 100000);

	(void)state;
	want_rate(node, 16, 60000);
	want_rate(node, 32, 20000);
	assert_int_equal(node_choose(node), 0);
	node_forget_wants(node);
	want_rate(node, 16, 60000);
	want_rate(node, 17, 25000);
	assert_int_equal(node_choose(node), -ENOSPC);
	assert_contains(node->error.message, "not enough bandwidth");
}

static void test_trace_says_why_each_device_was_or_was_not_chosen(void **state)
{
	CLEANUP(pointer_free) struct node *node = node_new("ffs f f f tu ft");

	(void)state;
	for (unsigned int pf = 0; pf < 6; pf++) {
		set_speed(node, pf, pf == 2 ? 0 : pf == 3 ? 1000 : 10000);
		set_numa_node(node, pf, pf == 1);
	}
	TEXT_COPY(node->hardware[0].pf_name, "ens1");
	want_rate(node, 1, 2000);
	node_want_numa(node, NUMA_PREFER, 1 << 0);
	TEXT_COPY(node->ifaces[0].settings.name, "net1");
	expect_trace(
		node,
		"net1 gets d0 on PF ens1 from pool \"fast\" (placement spread)\n"
		"d0 is on NUMA node 0, as the workload is\n"
		"net1 reserves 2000 Mbit/s on ens1; the workload leaves 8000 of 10000 there\n"
		"not chosen for net1: d1: as good, but not needed\n"
		"not chosen for net1: d8: placement put another PF first\n"
		"not chosen for net1: d3 (node 1): on another NUMA node\n"
		"not chosen for net1: d2: the device or its bandwidth is not free yet\n"
		"not chosen for net1: d5 (1000 Mbit/s): too little bandwidth is left on the PF\n"
		"not chosen for net1: d4: minTxRate cannot be reserved, as the PF's link speed is unknown\n"
		"not chosen for net1: d6 (ml/w6), d9 (ml/w9): held\n"
		"not chosen for net1: d7 (no carrier): unavailable\n");
}

static void test_trace_of_a_refusal_on_a_large_node_is_short(void **state)
{
	CLEANUP(pointer_free) struct node *node = node_of_pfs(1, VFPLUG_DEVICES_MAX, 0);

	(void)state;
	node_want(node, "fast", PLACEMENT_SPREAD, 1);
	node_want(node, "empty", PLACEMENT_SPREAD, 1);
	expect_trace(
		node,
		"not chosen for an interface: d0, d1, d2, d3, d4, d5, d6, d7 and 4088 more: suitable, but all interfaces are given or none\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_spread_alternates_within_and_between_workloads),
		cmocka_unit_test(test_pack_takes_the_fewest_and_fullest_pfs),
		cmocka_unit_test(test_free_devices_go_first_unless_placement_forbids),
		cmocka_unit_test(test_one_per_pf_is_served_before_earlier_groups),
		cmocka_unit_test(test_a_rail_is_the_same_whatever_is_free_or_near),
		cmocka_unit_test(test_listed_rails_keep_their_places_for_shares_too),
		cmocka_unit_test(test_one_per_pf_refuses_vfs_of_one_pf_but_not_whole_devices),
		cmocka_unit_test(test_exhausted_pool_names_holders_and_unavailable_devices),
		cmocka_unit_test(test_mac_and_address_have_one_holder_in_a_pool),
		cmocka_unit_test(test_largest_plan_fits_on_the_largest_node),
		cmocka_unit_test(test_guid_has_one_holder_in_a_pool),
		cmocka_unit_test(test_numa_is_preferred_required_or_ignored),
		cmocka_unit_test(test_numa_cannot_be_required_of_a_workload_on_unknown_nodes),
		cmocka_unit_test(test_nearness_weighs_less_than_the_node_and_more_than_load),
		cmocka_unit_test(test_rates_are_placed_together),
		cmocka_unit_test(test_bandwidth_is_booked_over_all_pools_and_can_be_waited_for),
		cmocka_unit_test(test_slow_or_unknown_link_refuses_only_reservations),
		cmocka_unit_test(test_an_interface_gets_one_share_of_each_hca),
		cmocka_unit_test(test_search_that_reaches_its_bound_says_so),
		cmocka_unit_test(test_large_plans_of_like_wants_get_an_exact_answer),
		cmocka_unit_test(test_trace_says_why_each_device_was_or_was_not_chosen),
		cmocka_unit_test(test_trace_of_a_refusal_on_a_large_node_is_short),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
