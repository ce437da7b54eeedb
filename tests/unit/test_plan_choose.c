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
		buffer_printf(&text, "%s%zu", i ? " " : "", node->wants[i].candidate);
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
	expect_placed("sss f f", PLACEMENT_ONE_PER_PF, 2, "3 4");
	expect_placed("ff s", PLACEMENT_ONE_PER_PF, 2, "0 2");
}

static void test_one_per_pf_is_served_before_earlier_groups(void **state)
{
	CLEANUP(pointer_free) struct node *node = node_new("f ff");

	(void)state;
	node_want(node, "fast", PLACEMENT_PACK, 1);
	node_want(node, "fast", PLACEMENT_ONE_PER_PF, 2);
	expect_chosen(node, "2 1 0");
}

static void test_free_device_is_left_for_the_group_that_needs_its_pf(void **state)
{
	CLEANUP(pointer_free) struct node *node = node_new("f ss");

	(void)state;
	node_want(node, "fast", PLACEMENT_ONE_PER_PF, 1);
	node_want(node, "fast", PLACEMENT_ONE_PER_PF, 2);
	expect_chosen(node, "1 0 2");
}

static void test_one_per_pf_refuses_vfs_of_one_pf_but_not_whole_devices(void **state)
{
	CLEANUP(pointer_free) struct node *node = node_new("ff t");

	(void)state;
	node_want(node, "fast", PLACEMENT_ONE_PER_PF, 2);
	assert_int_equal(node_choose(node), -ENOSPC);
	assert_string_equal(
		node->error.message,
		"policy \"p\" needs 2 devices on different PFs (placement onePerPf), but pool \"fast\" has one left for it on only 1 PF; held by ml/w2");
	node->hardware[0].is_vf = node->hardware[1].is_vf = false;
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
	assert_false(plan_settings_clash(&node->wants[0].settings, &node->wants[1].settings));
	node->wants[1].settings.addressing = held.addressing;
	assert_int_equal(node_choose(node), -EADDRINUSE);
	assert_string_equal(node->error.message,
			    "address 192.0.2.7 is already held in pool \"fast\" by ml/w0, on d0");
	node->wants[0].settings.mac = held.mac;
	assert_int_equal(node_choose(node), -EADDRINUSE);
	assert_contains(node->error.message, "MAC 02:00:00:00:00:01 is already held");
	node->candidates[0].pool = "other";
	expect_chosen(node, "1 2");
	node->wants[1].settings.mac = held.mac;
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
		node_want(node, "fast", PLACEMENT_ONE_PER_PF, 1);
	assert_int_equal(node_choose(node), 0);
	for (size_t i = 0; i < node->plan.count; i++)
		assert_int_equal(node->wants[i].candidate, i);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_spread_alternates_within_and_between_workloads),
		cmocka_unit_test(test_pack_takes_the_fewest_and_fullest_pfs),
		cmocka_unit_test(test_free_devices_go_first_unless_placement_forbids),
		cmocka_unit_test(test_one_per_pf_is_served_before_earlier_groups),
		cmocka_unit_test(test_free_device_is_left_for_the_group_that_needs_its_pf),
		cmocka_unit_test(test_one_per_pf_refuses_vfs_of_one_pf_but_not_whole_devices),
		cmocka_unit_test(test_exhausted_pool_names_holders_and_unavailable_devices),
		cmocka_unit_test(test_mac_and_address_have_one_holder_in_a_pool),
		cmocka_unit_test(test_largest_plan_fits_on_the_largest_node),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
