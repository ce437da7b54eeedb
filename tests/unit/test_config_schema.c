/* SPDX-License-Identifier: Apache-2.0 */
#include "test_config.h"

static void test_daemon_settings_are_normalised(void **state)
{
	CONFIG config =
		load("metrics: {listen: ['localhost:1', ':02', '[0:0::1]:3', '127.0.0.1:1']}\n"
		     "sources: {nri: {socket: /n}, named_netns: {names: lab-*}}\n"
		     "cni-path: /a\n");
	CONFIG off = load("metrics: {listen: []}\nsources: {nri: off, namedNetns: false}");
	CONFIG on = load("sources: {nri: true}");

	(void)state;
	assert_strv(&config->metrics_listen, "127.0.0.1:1 0.0.0.0:2 [::1]:3");
	assert_string_equal(config->nri_socket, "/n");
	assert_string_equal(config->netns_dir, "/run/netns");
	assert_strv(&config->netns_names, "lab-*");
	assert_strv(&config->cni_path, "/a");
	assert_strv(&off->metrics_listen, "");
	assert_null(off->nri_socket);
	assert_null(off->netns_dir);
	assert_string_equal(on->nri_socket, "/var/run/nri/nri.sock");
}

static void test_durations_and_rates_take_units(void **state)
{
	static const struct {
		const char *text;
		uint64_t number;
	} times[] = {
		{ "attachTimeout: 500ms", 500000 },   { "attachTimeout: 2m", 120000000 },
		{ "attachTimeout: 1m30s", 90000000 }, { "attachTimeout: 45", 45000000 },
		{ "attachTimeout: 1.5 s", 1500000 },  { "attachTimeout: 1h", 3600000000 },
	}, rates[] = {
		{ INTERFACE("maxTxRate: 10G"), 10000 }, { INTERFACE("maxTxRate: 2.5g"), 2500 },
		{ INTERFACE("maxTxRate: 500M"), 500 },	{ INTERFACE("maxTxRate: '750'"), 750 },
		{ INTERFACE("maxTxRate: 1 Gbit/s"), 1000 }, { INTERFACE("maxTxRate: 0, minTxRate: 5"), 0 },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(times); i++) {
		CONFIG config = load(times[i].text);

		assert_int_equal(config->attach_timeout_usec, times[i].number);
	}
	for (size_t i = 0; i < ARRAY_SIZE(rates); i++) {
		CONFIG config = load(rates[i].text);

		assert_int_equal(first_interface(config)->settings.vf.value[VF_MAX_TX_RATE],
				 rates[i].number);
	}
}

static void test_wrong_daemon_settings_are_refused(void **state)
{
	static const struct refusal cases[] = {
		{ "metrics: {listen: 9809}", "f:1:19: listen cannot be \"9809\"; expected an IP" },
		{ "metrics: {listen: 'example.org:1'}", "expected an IP" },
		{ "metrics: {listen: '::1:9809'}", "expected an IP" },
		{ "metrics: {listen: ':65536'}", "expected an IP" },
		{ "metrics: {listen: ':0'}", "expected an IP" },
		{ "sources: {nri: /x}", "expected true, false or a map, such as {socket: " },
		{ "sources: {nri: {socket: x}}", "an absolute path of up to 107 bytes" },
		{ "sources: {namedNetns: true}", "names is missing in namedNetns" },
		{ "sources: {namedNetns: {names: []}}", "names is empty" },
		{ "attachTimeout:", "attachTimeout has an empty value" },
		{ "attachTimeout: 0", "from 1ms to 1h" },
		{ "attachTimeout: -5s", "from 1ms to 1h" },
		{ "attachTimeout: 1m30", "from 1ms to 1h" },
		{ "attachTimeout: 4000000000h", "from 1ms to 1h" },
		{ "cniPath: /a:/b", "without ':'" },
		{ "nodes: a", "f:1:1: nodes is not allowed in the main file" },
	};

	(void)state;
	assert_all_refused(cases);
}

static void test_selectors_are_normalised(void **state)
{
	CONFIG config = load(SELECTORS(
		"vendors: [8086, '0x8086', 15B3], devices: 10e6, drivers: iavf, ifNames: 'ens*',"
		"pciAddresses: ['41:1F.7', '10000:1:0.0'], linkTypes: [ETH, InfiniBand],"
		"pfNames: ['ens1#0-3, 6', ens2], rootDevices: '41:00.0#2'"));
	const struct selectors *selectors = &config->pools[0].selectors;
	const struct pf_selector pfs[] = { { "ens1", 0, 3 },
					   { "ens1", 6, 6 },
					   { "ens2", 0, UINT32_MAX } };

	(void)state;
	assert_strv(&selectors->vendors, "8086 8086 15b3");
	assert_strv(&selectors->devices, "10e6");
	assert_strv(&selectors->drivers, "iavf");
	assert_strv(&selectors->if_names, "ens*");
	assert_strv(&selectors->pci_addresses, "0000:41:1f.7 10000:01:00.0");
	assert_strv(&selectors->link_types, "ether infiniband");
	assert_int_equal(selectors->pf_names.count, 3);
	assert_memory_equal(selectors->pf_names.items, pfs, sizeof(pfs));
	assert_string_equal(selectors->root_devices.items[0].pf, "0000:41:00.0");
	assert_int_equal(selectors->root_devices.items[0].first_vf, 2);
}

static void test_pools_have_defaults_and_take_their_keys(void **state)
{
	CONFIG config = load("pools:\n"
			     "- {name: a, selectors: {vendors: 8086, pfNames: []}}\n"
			     "- {name: b, selectors: {pfNames: 'x#7'}, num_vfs: 8, reset: on,\n"
			     "   requireCarrier: no, deviceType: netdevice, isRdma: false}\n"
			     "- {name: c, selectors: {ifNames: y}, mode: host-device}\n");
	const struct pool *pools = config->pools;

	(void)state;
	assert_true(pools[0].num_vfs == -1 && !pools[0].reset && pools[0].require_carrier);
	assert_true(pools[1].num_vfs == 8 && pools[1].reset && !pools[1].require_carrier);
	assert_string_equal(pool_mode_name(pools[0].mode), "sriov");
	assert_string_equal(pool_mode_name(pools[2].mode), "hostDevice");
	assert_ptr_equal(config_pool(config, "b"), &pools[1]);
	assert_null(config_pool(config, "d"));
	assert_strv(&config->warnings, "f:2:40: pfNames is empty, so it rules out no device");
}

static void test_wrong_pools_are_refused(void **state)
{
	static const struct refusal cases[] = {
		{ "pools: [{selectors: {pfNames: a}}]", "f:1:9: name is missing in pools" },
		{ "pools: [{name: a/b}]", "name cannot be \"a/b\"" },
		{ POOL(""), "selectors is missing" },
		{ SELECTORS(""), "the pool has no selector" },
		{ SELECTORS("vendors: []"), "the pool has no selector" },
		{ SELECTORS("vendors: 32902"), "four hex digits" },
		{ SELECTORS("vendors: [~]"), "vendors has an empty value" },
		{ SELECTORS("pciAddresses: '41:20.0'"), "a PCI address" },
		{ SELECTORS("rootDevices: ens1"), "the PCI address of a PF" },
		{ SELECTORS("linkTypes: token"), "expected ether or infiniband" },
		{ SELECTORS("pfNames: 'ens*'"), "no glob" },
		{ SELECTORS("pfNames: [ens1#0-3,6]"), "put quotes around a list of ranges" },
		{ SELECTORS("pfNames: 'a#3-1'"), "rising ranges" },
		{ SELECTORS("pfNames: 'a#'"), "rising ranges" },
		{ SELECTORS("pfNames: 'a#1,'"), "rising ranges" },
		{ SELECTORS("pfNames: 'a#4294967295'"), "rising ranges" },
		{ POOL("selectors: {drivers: iavf}, numVfs: 1"), "add pfNames or rootDevices" },
		{ POOL("selectors: {pfNames: a}, numVfs: 4097"), "from 0 to 4096" },
		{ POOL("selectors: {pfNames: 'a#0-8'}, numVfs: 8"), "f:1:40: a has no VF 8" },
		{ POOL("mode: hostDevice, selectors: {pfNames: a}"), "pfNames selects VFs" },
		{ POOL("mode: hostDevice, selectors: {rootDevices: '1:0.0'}"),
		  "rootDevices selects" },
		{ POOL("mode: hostDevice, selectors: {ifNames: a}, numVfs: 0"), "remove numVfs" },
		{ "pools:\n- {name: a, numVfs: 4, selectors: {pfNames: x}}\n"
		  "- {name: b, numVfs: 8, selectors: {pfNames: x}}",
		  "f:3:21: numVfs for x is 8 here and 4 at f:2:21" },
		{ "pools:\n- {name: a, selectors: {pfNames: 'x#4'}}\n"
		  "- {name: b, numVfs: 4, selectors: {pfNames: x}}",
		  "f:2:34: x has no VF 4, as numVfs is 4 at f:3:21" },
		{ "pools:\n- {name: a-b, selectors: {pfNames: x}}\n"
		  "- {name: A_b, selectors: {pfNames: y}}",
		  "would share its PCIDEVICE variable with \"a-b\" at f:2:10" },
	};

	(void)state;
	assert_all_refused(cases);
}

static void test_labels_stay_as_they_were_typed(void **state)
{
	CONFIG config =
		load(MATCH("matchLabels: {A_b: 010, a-b: true, c: null, d: ''},"
			   "matchExpressions: [{key: e, operator: not_in, values: [1.10, no]},"
			   "{key: f, operator: Exists, values: []}]"));
	const struct requirement *requirements = config->policies[0].labels.items;
	static const struct {
		const char *key;
		enum label_operator op;
		const char *values;
	} expected[] = {
		{ "A_b", LABEL_IN, "010" },	  { "a-b", LABEL_IN, "true" },
		{ "c", LABEL_IN, "null" },	  { "d", LABEL_IN, "" },
		{ "e", LABEL_NOT_IN, "1.10 no" }, { "f", LABEL_EXISTS, "" },
	};

	(void)state;
	assert_int_equal(config->policies[0].labels.count, ARRAY_SIZE(expected));
	for (size_t i = 0; i < ARRAY_SIZE(expected); i++) {
		assert_string_equal(requirements[i].key, expected[i].key);
		assert_int_equal(requirements[i].op, expected[i].op);
		assert_strv(&requirements[i].values, expected[i].values);
	}
}

static void test_wrong_policies_are_refused(void **state)
{
	static const struct refusal cases[] = {
		{ "policies: [{name: q}]", "match is missing" },
		{ POLICY("", "{pool: p}"), "namespaces is missing in match" },
		{ POLICY("namespaces: []", "{pool: p}"), "namespaces is empty" },
		{ POLICY("namespaces: 'a, b'", "{pool: p}"), "a list such as [a, b]" },
		{ POLICY("namespaces: a", ""), "interfaces is empty" },
		{ POLICY("namespaces: a", "p"), "interfaces cannot be \"p\"; expected a map" },
		{ POLICY("namespaces: a", "{pool: P}"),
		  "f:4:21: there is no pool \"P\" (did you mean \"p\"?); the pools are p, h" },
		{ MATCH("matchLabels: a=b"), "a map of labels" },
		{ MATCH("matchLabels: {a=b}"), "has no value" },
		{ MATCH("matchLabels: {a: [b]}"), "a label's value cannot be a list" },
		{ MATCH("matchLabels: {\"a\\nb\": c}"), "text on one line" },
		{ MATCH("matchExpressions: {key: a, operator: In}"), "In has no values" },
		{ MATCH("matchExpressions: {key: a, operator: Exists, values: b}"),
		  "takes no values" },
		{ MATCH("matchExpressions: {key: a, operator: Gt}"), "In, NotIn, Exists or Does" },
		{ POLICY("namespaces: a", "{pool: p, count: 64}, {pool: h}"), "the limit is 64" },
		{ POLICY("namespaces: a", "{pool: p, name: x}, {pool: h, name: x}"),
		  "two interfaces named \"x\"" },
		{ POLICY("namespaces: a", "{pool: h, trust: off}"),
		  "f:4:24: trust is a VF setting" },
		{ POLICY("namespaces: a", "{pool: h, podRequest: {allow: maxTxRate}}"),
		  "rates are VF settings" },
	};

	(void)state;
	assert_all_refused(cases);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_daemon_settings_are_normalised),
		cmocka_unit_test(test_durations_and_rates_take_units),
		cmocka_unit_test(test_wrong_daemon_settings_are_refused),
		cmocka_unit_test(test_selectors_are_normalised),
		cmocka_unit_test(test_pools_have_defaults_and_take_their_keys),
		cmocka_unit_test(test_wrong_pools_are_refused),
		cmocka_unit_test(test_labels_stay_as_they_were_typed),
		cmocka_unit_test(test_wrong_policies_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
