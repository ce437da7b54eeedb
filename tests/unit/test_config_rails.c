/* SPDX-License-Identifier: Apache-2.0 */
#include "plan/plan.h"
#include "plan/select.h"
#include "test_config.h"

#define RAILS_OF(pool, keys)             \
	"pools: [{name: p, " pool "}]\n" \
	"policies: [{name: q, match: {namespaces: ml}, interfaces: [{pool: p, " keys "}]}]\n"
#define RAILS(keys) RAILS_OF("selectors: {pfNames: ['b#0', a, 'b#1']}", keys)
#define TWO "count: 2, placement: onePerPf"
#define SUBNET(subnet) "ipam: {type: host-local, subnet: " subnet "}"

static void test_a_rail_replaces_what_is_written_beside_it(void **state)
{
	CONFIG config = load(RAILS(
		"mtu: 9000, vlan: 5, rails: [{" SUBNET("192.0.2.0/24") "}, {VLAN: 6, name: b0}]"));
	const struct interface *rails = first_interface(config);

	(void)state;
	assert_int_equal(config->warnings.count, 0);
	assert_int_equal(config->policies[0].interface_count, 2);
	for (uint32_t i = 0; i < 2; i++) {
		assert_int_equal(interface_rail(&rails[i], 0), i + 1);
		assert_int_equal(rails[i].settings.mtu, 9000);
		assert_int_equal(settings_vlan(&rails[i].settings), 5 + i);
	}
	assert_string_equal(rails[0].settings.network, "p-rail1");
	assert_string_equal(rails[1].settings.network, "p");
}

static uint32_t rail_of(const char *text, struct hardware hardware)
{
	CONFIG config = load(text);

	return select_rail(config->pools, &hardware);
}

static void test_rails_go_by_the_selectors_list(void **state)
{
	const struct hardware vf = { .pf_name = "a", .pf_pci = "0000:01:00.0" };
	const struct hardware nic = { .name = "a", .pci = "0000:01:00.0" };

	(void)state;
	assert_int_equal(rail_of(RAILS(TWO), vf), 2);
	assert_int_equal(rail_of(RAILS(TWO), nic), RAIL_NONE);
	assert_int_equal(rail_of(RAILS_OF("selectors: {rootDevices: ['2:0.0', '1:0.0']}", TWO), vf),
			 2);
	assert_int_equal(rail_of(RAILS_OF("selectors: {ifNames: [b, a]}", TWO), vf),
			 RAIL_BY_ADDRESS);
	assert_int_equal(
		rail_of(RAILS_OF("mode: hostDevice, selectors: {pciAddresses: ['2:0.0', '1:0.0']}",
				 TWO),
			nic),
		2);
	assert_int_equal(
		rail_of(RAILS_OF("mode: shared, rdmaHcaMax: 2, selectors: {ifNames: [b, a]}", TWO),
			nic),
		2);
}

static void assert_warns_once(const char *text, const char *warning)
{
	CONFIG config = load(text);

	assert_int_equal(config->warnings.count, 1);
	assert_contains(config->warnings.items[0], warning);
}

static void test_what_is_probably_not_meant_gets_one_warning(void **state)
{
	(void)state;
	assert_warns_once(RAILS("rails: [&r {" SUBNET("192.0.2.0/24") "}, *r]"),
			  "of network \"p-rail2\" overlaps one of network \"p-rail1\"");
	assert_warns_once(RAILS("ipam: {type: whereabouts}, rails: [{}, {}]"), "reconciler");
	assert_warns_once(RAILS("rails: [{}, {}, {}]"), "has no rail 3");
	assert_warns_once(RAILS("placement: onePerPf"), "no policy uses a;");
	assert_warns_once(RAILS_OF("selectors: {drivers: iavf}", TWO), "does not list its rails");
}

static void test_mistakes_are_refused(void **state)
{
	static const struct refusal cases[] = {
		{ RAILS("rails: []"), "rails has 0 entries" },
		{ RAILS("rails: 2"), "a rail cannot be \"2\"" },
		{ RAILS("count: 3, rails: [{}, {}]"), "count is not the number of rails" },
		{ RAILS("placement: pack, rails: [{}]"), "expected onePerPf" },
		{ RAILS("name: x, rails: [{}, {}]"), "cannot share name" },
		{ RAILS("rails: [{name: x}, {name: x}]"), "two interfaces named" },
		{ RAILS("rails: [{pool: p}]"), "pool is the same for all rails" },
		{ RAILS("rails: [{rails: [{}]}]"), "rails is the same for all rails" },
		{ RAILS("rails: [{vlam: 1}]"), "unknown key \"vlam\"" },
		{ RAILS("podRequest: {maxCount: 2}, rails: [{}, {}]"), "remove maxCount" },
		{ RAILS_OF("mode: hostDevice, selectors: {ifNames: a}", "rails: [{}, {vlan: 1}]"),
		  "vlan is a VF setting" },
	};

	(void)state;
	assert_all_refused(cases);
}

static void test_a_pods_request_has_an_entry_for_each_rail(void **state)
{
	CONFIG config =
		load(RAILS("podRequest: {allow: maxTxRate}, rails: [{vlan: 1}, {vlan: 2}, {}]"));
	CLEANUP(labels_clear) struct labels annotations = { 0 };
	CLEANUP(plan_clear) struct plan plan = { 0 };
	const struct subject subject = { .namespace = "ml", .annotations = &annotations };

	(void)state;
	labels_set(&annotations, "vfplug.io/request", "[{}, {}, {}, {}]");
	assert_int_equal(plan_match(config, &subject, NULL, &plan, NULL), -EPERM);
	labels_set(&annotations, "vfplug.io/request", "[{}, {\"max_tx_rate\": 50}]");
	assert_int_equal(plan_match(config, &subject, NULL, &plan, NULL), 0);
	assert_int_equal(plan.count, 2);
	for (uint32_t i = 0; i < 2; i++) {
		assert_int_equal(settings_vlan(&plan.ifaces[i].settings), i + 1);
		assert_int_equal(settings_vf(&plan.ifaces[i].settings, VF_MAX_TX_RATE), 50 * i);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_rail_replaces_what_is_written_beside_it),
		cmocka_unit_test(test_rails_go_by_the_selectors_list),
		cmocka_unit_test(test_what_is_probably_not_meant_gets_one_warning),
		cmocka_unit_test(test_mistakes_are_refused),
		cmocka_unit_test(test_a_pods_request_has_an_entry_for_each_rail),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
