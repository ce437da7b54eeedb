/* SPDX-License-Identifier: Apache-2.0 */
/* A workload gets no device whose driver is known to lack one of its settings. */
#include <net/if_arp.h>

#include "base/strv.h"
#include "plan_node.h"

static struct node node;

static void add(const char *driver, unsigned int pf, enum availability availability)
{
	node_add(&node, "fast", pf, availability);
	node.candidates[node.count - 1].pf_driver = driver;
	node.candidates[node.count - 1].pf_speed_mbps = 1000;
}

/* For the last interface. */
static void ask(enum vf_setting setting, uint32_t value)
{
	for (size_t i = 1; i <= node.groups[node.group_count - 1].count; i++) {
		node.ifaces[node.plan.count - i].settings.vf.present[setting] = true;
		node.ifaces[node.plan.count - i].settings.vf.value[setting] = value;
	}
}

static int choose_one(const char *driver, enum vf_setting setting, uint32_t value)
{
	node_reset(&node);
	add(driver, 0, CANDIDATE_FREE);
	node_want(&node, "fast", PLACEMENT_SPREAD, 1);
	ask(setting, value);
	return node_choose(&node);
}

static void test_refusal_names_the_setting_and_the_driver(void **state)
{
	(void)state;
	assert_int_equal(choose_one("igb", VF_LINK_STATE, 2), -EOPNOTSUPP);
	assert_string_equal(
		node.error.message,
		"pool \"fast\" has no device that can do linkState: driver igb lacks it");
	assert_int_equal(choose_one("mlx5_core", VF_VLAN, 100), 0);
	node.hardware[0].link_type = ARPHRD_INFINIBAND;
	assert_int_equal(node_choose(&node), -EOPNOTSUPP);
	assert_contains(node.error.message, "vlan: driver mlx5_core lacks it on InfiniBand");
}

static void test_defaults_and_what_is_in_doubt_are_tried(void **state)
{
	(void)state;
	assert_int_equal(choose_one("igb", VF_LINK_STATE, 0), 0);
	assert_int_equal(choose_one("idpf", VF_VLAN, 0), 0);
	assert_int_equal(choose_one("mlx5_core", VF_VLAN_PROTO, 0x88a8), 0);
	assert_int_equal(choose_one("acme", VF_MIN_TX_RATE, 10), 0);
}

static void test_pool_decides_what_is_asked_of_the_pf(void **state)
{
	struct pool pool = { .rate_guarantee = RATE_BY_ADMISSION };

	(void)state;
	assert_int_equal(choose_one("idpf", VF_MIN_TX_RATE, 10), -EOPNOTSUPP);
	node.ifaces[0].pool = &pool;
	node.ifaces[0].settings.mac = (struct hwaddr){ 6, { 2, 0, 0, 0, 0, 1 } };
	assert_int_equal(node_choose(&node), 0);
	pool.device_type = DEVICE_TYPE_VFIO;
	assert_int_equal(node_choose(&node), -EOPNOTSUPP);
	assert_contains(node.error.message, "can do mac");
}

static void test_shortage_says_why_free_devices_do_not_count(void **state)
{
	CLEANUP(strv_clear) struct strv trace = { 0 };

	(void)state;
	assert_int_equal(choose_one("igb", VF_LINK_STATE, 2), -EOPNOTSUPP);
	add("ice", 1, CANDIDATE_TAKEN);
	assert_int_equal(plan_choose(&node.plan, node.candidates, node.count, &trace, &node.error),
			 -ENOSPC);
	assert_contains(node.error.message, "unsuited: 0 (driver igb lacks linkState)");
	assert_contains(trace.items[trace.count - 1], "d0: the driver of the PF lacks a setting");
}

/* Three PFs of either driver with up to two free VFs each, and two interfaces, of which the later
 * needs ice. */
static void test_mixed_pool_is_used_whenever_it_suffices(void **state)
{
	(void)state;
	for (unsigned run = 0; run < 6 * 6 * 6 * 4; run++) {
		const uint32_t plain = 1 + run % 2, picky = 1 + run / 2 % 2;
		size_t able = 0;

		node_reset(&node);
		for (unsigned pf = 0, rest = run / 4; pf < 3; pf++, rest /= 6)
			for (unsigned i = 0; i < rest % 3; i++) {
				add(rest % 6 < 3 ? "ice" : "igb", pf, CANDIDATE_FREE);
				able += rest % 6 < 3;
			}
		node_want(&node, "fast", PLACEMENT_SPREAD, plain);
		node_want(&node, "fast", PLACEMENT_SPREAD, picky);
		ask(VF_LINK_STATE, 2);
		if (able < picky || node.count < plain + picky) {
			assert_true(node_choose(&node) < 0);
			continue;
		}
		assert_int_equal(node_choose(&node), 0);
		for (size_t i = plain; i < node.plan.count; i++)
			assert_string_equal(node.candidates[node.ifaces[i].candidate].pf_driver,
					    "ice");
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_refusal_names_the_setting_and_the_driver),
		cmocka_unit_test(test_defaults_and_what_is_in_doubt_are_tried),
		cmocka_unit_test(test_pool_decides_what_is_asked_of_the_pf),
		cmocka_unit_test(test_shortage_says_why_free_devices_do_not_count),
		cmocka_unit_test(test_mixed_pool_is_used_whenever_it_suffices),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
