/* SPDX-License-Identifier: Apache-2.0 */
#include "base/json.h"
#include "kernel/ip/pod_routing.h"
#include "plan_node.h"
#include "test_config.h"

#define PLAN CLEANUP(plan_clear) struct plan
#define WITH(pools, interfaces) \
	"pools: [" pools "]\n"  \
	"policies: [{name: q, match: {namespaces: ml}, interfaces: [" interfaces "]}]\n"
#define RAILS "{name: p, selectors: {pfNames: [a, b]}}"
#define SIDES "{name: p, selectors: {pfNames: a}}, {name: r, selectors: {pfNames: b}}"
#define ENTRY(keys) WITH(RAILS, "{pool: p, " keys "}")
#define LOOSE "trust: true, spoofChk: false"

static struct plan plan_for(const struct config *config, const char *request)
{
	CLEANUP(labels_clear) struct labels annotations = { 0 };
	const struct subject subject = { .namespace = "ml", .annotations = &annotations };
	struct plan plan;

	if (request)
		assert_int_equal(labels_set(&annotations, "vfplug.io/request", request), 0);
	assert_int_equal(plan_match(config, &subject, NULL, &plan, NULL), 0);
	return plan;
}

static void test_both_legs_get_the_devices_settings_and_the_first_the_bonds(void **state)
{
	CONFIG config =
		load(ENTRY("bond: {miimon: 50ms}, vlan: 7, mtu: 9000, minTxRate: 100, "
			   "addresses: 192.0.2.1/24, vrf: {name: blue}, promiscuous: true"));
	const struct interface *legs = first_interface(config);

	(void)state;
	assert_int_equal(config->warnings.count, 0);
	assert_int_equal(config->policies[0].interface_count, 2);
	for (uint32_t i = 0; i < 2; i++) {
		const struct settings *settings = &legs[i].settings;

		assert_int_equal(legs[i].count, 1);
		assert_int_equal(interface_rail(&legs[i], 0), i + 1);
		assert_int_equal(settings->bond.leg, i + 1);
		assert_int_equal(settings->bond.miimon_msec, 50);
		assert_int_equal(settings_vlan(settings), 7);
		assert_int_equal(settings_vf(settings, VF_MIN_TX_RATE), 100);
		assert_int_equal(settings->mtu, 9000);
		assert_int_equal(settings->addressing.address_count, i == 0);
		assert_int_equal(settings->options.vrf.table != 0, i == 0);
		assert_int_equal(settings->options.promiscuous, i == 0);
	}
}

static void test_a_bond_takes_one_name(void **state)
{
	CONFIG config = load(WITH(RAILS, "{pool: p, bond: {}}, {pool: p}, "
					 "{pool: p, bond: {}, name: fifteen-letters}"));
	const char *const names[] = { "net1a", "net1b", "net2", "fifteen-lettera",
				      "fifteen-letterb" };
	CLEANUP(strv_clear) struct strv taken = { 0 };
	PLAN plan = plan_for(config, NULL);
	PLAN again = plan_for(config, NULL);
	struct error error;

	(void)state;
	assert_int_equal(plan_name(&plan, NULL, NULL), 0);
	assert_int_equal(plan.count, ARRAY_SIZE(names));
	for (size_t i = 0; i < plan.count; i++)
		assert_string_equal(plan.ifaces[i].settings.name, names[i]);
	assert_string_equal(settings_interface(&plan.ifaces[1].settings), "net1");
	assert_string_equal(settings_interface(&plan.ifaces[2].settings), "net2");

	assert_int_equal(strv_add(&taken, "net1b"), 0);
	assert_int_equal(plan_name(&again, &taken, &error), -EEXIST);
	assert_contains(error.message, "net1b for a leg of the bond net1");
}

static void test_a_pods_request_is_for_the_whole_bond(void **state)
{
	CONFIG config = load(ENTRY("bond: {}, podRequest: {allow: [addresses, maxTxRate]}"));
	PLAN none = plan_for(config, "[]");
	PLAN plan = plan_for(config, "[{\"addresses\": [\"192.0.2.9/24\"], \"max_tx_rate\": 300}]");

	(void)state;
	assert_int_equal(none.count, 0);
	assert_int_equal(plan.count, 2);
	for (size_t i = 0; i < 2; i++) {
		assert_int_equal(settings_vf(&plan.ifaces[i].settings, VF_MAX_TX_RATE), 300);
		assert_int_equal(plan.ifaces[i].settings.addressing.address_count, i == 0);
	}
}

static void test_legs_from_two_pools_must_be_on_two_pfs(void **state)
{
	CONFIG config = load(WITH(SIDES, "{pool: p, bond: {secondPool: r}}"));
	CLEANUP(pointer_free) struct node *node = calloc(1, sizeof(*node));
	PLAN plan = plan_for(config, NULL);

	(void)state;
	for (unsigned second_pf = 0; second_pf < 2; second_pf++) {
		node_reset(node);
		node_add(node, "p", 0, CANDIDATE_FREE);
		node_add(node, "r", second_pf, CANDIDATE_FREE);
		assert_int_equal(
			plan_choose(&plan, node->candidates, node->count, NULL, &node->error),
			second_pf ? 0 : -EOPNOTSUPP);
		if (!second_pf)
			assert_contains(node->error.message, "must have no PF in common");
	}
	assert_int_equal(plan.ifaces[1].candidate, 1);
}

static void test_routes_go_into_the_vrfs_table(void **state)
{
	CONFIG config =
		load(ENTRY("vrf: {name: blue, table: 100}, addresses: 192.0.2.1/24, routes: "
			   "[{to: default, via: 192.0.2.9}, {to: 10.0.0.0/8, table: 7}]"));
	const struct settings *settings = &first_interface(config)->settings;
	CLEANUP(addressing_clear) struct addressing list = { 0 };

	(void)state;
	assert_int_equal(config->warnings.count, 0);
	assert_int_equal(pod_tables_list(&(struct pod_routing){ .settings = settings,
								.assigned = &settings->addressing },
					 &list),
			 0);
	assert_int_equal(list.route_count, 2);
	assert_int_equal(list.routes[0].table, 100);
	assert_int_equal(list.routes[0].metric, 0);
	assert_false(list.routes[0].preferred);
	assert_int_equal(list.routes[1].table, 7);
}

/* A selftest reads them. */
static void test_a_policys_settings_read_back_without_the_bond(void **state)
{
	CONFIG config = load(ENTRY("bond: {}, vlan: 7"));
	CLEANUP(json_free) struct json *json = json_new_object();
	CLEANUP(settings_clear) struct settings read = { 0 };

	(void)state;
	settings_to_json(&first_interface(config)->settings, json);
	assert_int_equal(settings_from_json(json, &read), 0);
	assert_int_equal(settings_vlan(&read), 7);
	assert_int_equal(read.bond.leg, BOND_NONE);
}

static void test_what_cannot_work_is_refused(void **state)
{
	static const struct refusal cases[] = {
		{ ENTRY("bond: {mode: 802.3ad}"), "expected active-backup" },
		{ ENTRY("bond: {miimon: 11s}"), "from 1ms to 10s" },
		{ ENTRY("bond: {secondPool: x}"), "there is no pool \"x\"" },
		{ ENTRY("bond: {}, count: 2"), "remove count" },
		{ ENTRY("bond: {}, placement: pack"), "remove placement" },
		{ ENTRY("bond: {}, rails: [{}, {}]"), "remove rails" },
		{ ENTRY("rails: [{bond: {}}]"), "remove rails" },
		{ ENTRY("bond: {}, podRequest: {maxCount: 2}"), "remove maxCount" },
		{ ENTRY("bond: {}, inheritAddresses: true"), "no addresses on the host" },
		{ ENTRY("bond: {}, mac: '02:00:00:00:00:01'"), "only with failOverMac: none" },
		{ ENTRY("bond: {failOverMac: follow}, " LOOSE ", podRequest: {allow: mac}"),
		  "only with failOverMac: none" },
		{ ENTRY("bond: {failOverMac: none}, trust: true"), "spoofChk: false" },
		{ WITH(RAILS, "{pool: p, count: 63}, {pool: p, bond: {}}"), "makes 65 interfaces" },
		{ WITH("{name: p, isRdma: true, selectors: {pfNames: [a, b]}}",
		       "{pool: p, bond: {}}"),
		  "queue pairs do not follow" },
		{ WITH(RAILS ", {name: r, deviceType: vfio-pci, selectors: {pfNames: c}}",
		       "{pool: p, bond: {secondPool: r}}"),
		  "\"r\" is a vfio-pci pool" },
		{ WITH("{name: p, deviceType: vfio-pci, selectors: {pfNames: c}}",
		       "{pool: p, promiscuous: true}"),
		  "promiscuous needs a kernel interface" },
		{ ENTRY("vrf: {table: 5}"), "name is missing in vrf" },
		{ ENTRY("vrf: {name: v, table: 254}"), "table 254 has another use" },
		{ ENTRY("vrf: {name: v, table: 1001}"), "table 1001 has another use" },
		{ ENTRY("vrf: {name: v}, name: v"), "both named" },
		{ ENTRY("vrf: {name: v}, addresses: 192.0.2.1/24, sourceRouting: true"),
		  "both a vrf and sourceRouting" },
		{ ENTRY("vrf: {name: v}, routes: [{to: default, preferred: true}]"),
		  "remove preferred" },
		{ ENTRY("neighbours: [{address: 192.0.2.1/24, mac: '02:00:00:00:00:01'}]"),
		  "without a prefix length" },
		{ ENTRY("neighbours: [{address: 192.0.2.1}]"), "mac is missing" },
		{ ENTRY("neighbours: [&n {address: 192.0.2.1, mac: '02:00:00:00:00:01'}, *n]"),
		  "listed twice" },
	};

	(void)state;
	assert_all_refused(cases);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_both_legs_get_the_devices_settings_and_the_first_the_bonds),
		cmocka_unit_test(test_a_bond_takes_one_name),
		cmocka_unit_test(test_a_pods_request_is_for_the_whole_bond),
		cmocka_unit_test(test_legs_from_two_pools_must_be_on_two_pfs),
		cmocka_unit_test(test_routes_go_into_the_vrfs_table),
		cmocka_unit_test(test_a_policys_settings_read_back_without_the_bond),
		cmocka_unit_test(test_what_cannot_work_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
