/* SPDX-License-Identifier: Apache-2.0 */
#include "test_config.h"

static void test_unwritten_settings_are_absent(void **state)
{
	CONFIG config = load(INTERFACE("count: 3, ipam: {}, routes: ~, sysctls: ~, addresses: []"));
	const struct interface *interface = first_interface(config);

	(void)state;
	assert_int_equal(interface->placement, PLACEMENT_SPREAD);
	assert_string_equal(interface->settings.network, "p");
	assert_null(interface->settings.ipam);
	assert_null(interface->request.annotation);
	assert_int_equal(interface->request.max_count, 3);
	for (size_t i = 0; i < VF_SETTING_COUNT; i++)
		assert_false(interface->settings.vf.present[i]);
}

static void test_link_and_vf_settings_are_read(void **state)
{
	CONFIG config = load(INTERFACE(
		"name: fast0, mac: 02-AB-00-00-00-01, mtu: 9000.0, placement: one_per_pf, vlan: 0100,"
		"vlanqos: 5, vlanProto: 802.1AD, min_tx_rate: 1G, max-tx-rate: 2G, spoofchk: Off,"
		"trust: 'on', link_state: disable, network: blue"));
	const struct settings *settings = &first_interface(config)->settings;
	const uint32_t values[VF_SETTING_COUNT] = { 100, 5, 0x88a8, 1000, 2000, 0, 1, 2 };

	(void)state;
	assert_int_equal(first_interface(config)->count, 1);
	assert_int_equal(first_interface(config)->placement, PLACEMENT_ONE_PER_PF);
	assert_string_equal(settings->name, "fast0");
	assert_string_equal(hwaddr_text(&settings->mac).text, "02:ab:00:00:00:01");
	assert_int_equal(settings->mtu, 9000);
	assert_string_equal(settings->network, "blue");
	for (size_t i = 0; i < VF_SETTING_COUNT; i++) {
		assert_true(settings->vf.present[i]);
		assert_int_equal(settings->vf.value[i], values[i]);
	}
}

static void test_an_untagged_vf_may_spell_out_its_defaults(void **state)
{
	CONFIG config = load(INTERFACE("vlan: 0, vlanQoS: 0, vlanProto: 802.1q"));

	(void)state;
	assert_true(first_interface(config)->settings.vf.present[VF_VLAN]);
}

static void test_addresses_and_routes_are_read(void **state)
{
	CONFIG config = load(INTERFACE(
		"addresses: [192.0.2.5/24, '2001:DB8::5/64'], sourceRouting: yes, routes: ["
		"198.51.100.0/24, default, {to: default, via: '2001:db8::1', metric: 7},"
		"{dst: 0.0.0.0/0, gw: 192.0.2.1}]"));
	const struct settings *settings = &first_interface(config)->settings;
	const struct route *routes = settings->addressing.routes;

	(void)state;
	assert_true(settings->source_routing);
	assert_int_equal(settings->addressing.address_count, 2);
	assert_string_equal(prefix_text(&settings->addressing.addresses[1].prefix).text,
			    "2001:db8::5/64");
	assert_int_equal(settings->addressing.route_count, 4);
	assert_string_equal(prefix_text(&routes[0].to).text, "198.51.100.0/24");
	assert_int_equal(routes[0].via.family, 0);
	assert_string_equal(prefix_text(&routes[1].to).text, "0.0.0.0/0");
	assert_string_equal(prefix_text(&routes[2].to).text, "::/0");
	assert_int_equal(routes[2].metric, 7);
	assert_string_equal(ip_text(&routes[3].via).text, "192.0.2.1");
}

static void test_ipam_becomes_typed_json_with_exact_keys(void **state)
{
	CONFIG config = load(INTERFACE(
		"ipam: {type: x, Range_End: [[1, -2, 2.5, 18446744073709551615]], <<: {m: {}},"
		"rangeend: [true, False, null, '1', \"true\", !!str 3, 010, on, 1., 1e, 10.0.0.1, 'a\"b']}"));

	(void)state;
	assert_string_equal(
		first_interface(config)->settings.ipam,
		"{\"type\":\"x\",\"Range_End\":[[1,-2,2.5,18446744073709551615]],"
		"\"rangeend\":[true,false,null,\"1\",\"true\",\"3\",\"010\",\"on\",\"1.\",\"1e\","
		"\"10.0.0.1\",\"a\\\"b\"],\"m\":{}}");
	assert_int_equal(config->warnings.count, 0);
}

static void test_whereabouts_loads_with_a_warning(void **state)
{
	CONFIG config = load(INTERFACE("ipam: {type: whereabouts}"));

	(void)state;
	assert_int_equal(config->warnings.count, 1);
	assert_contains(config->warnings.items[0], "f:4:37: whereabouts' reconciler");
}

static void test_every_spelling_of_a_sysctl_is_stored_alike(void **state)
{
	CONFIG config = load(INTERFACE(
		"sysctls: {net.ipv4.conf.IFNAME.arp_ignore: 1, net.ipv6.conf.<if>.accept_ra: false,"
		"net.ipv4.neigh.x.1.locktime: 5, ipv4.rp_filter: 2, ipv6.neigh.app_solicit: -1,"
		"<<: {ipv4.arp_ignore: 8}}, name: x.1"));
	const struct labels *sysctls = &first_interface(config)->settings.sysctls;

	(void)state;
	assert_int_equal(sysctls->count, 5);
	assert_string_equal(labels_get(sysctls, "ipv4/conf/arp_ignore"), "1");
	assert_string_equal(labels_get(sysctls, "ipv6/conf/accept_ra"), "0");
	assert_string_equal(labels_get(sysctls, "ipv4/neigh/locktime"), "5");
	assert_string_equal(labels_get(sysctls, "ipv4/conf/rp_filter"), "2");
	assert_string_equal(labels_get(sysctls, "ipv6/neigh/app_solicit"), "-1");
}

static void test_sysctls_beyond_the_interface_are_refused(void **state)
{
	static const char *const keys[] = {
		"net.ipv4.conf.all.rp_filter",	"net.ipv4.conf.default.rp_filter",
		"net.ipv4.conf.eth0.rp_filter", "ipv4.conf.all.rp_filter",
		"ipv4.all.rp_filter",		"net.ipv4.ip_forward",
		"net.core.somaxconn",		"kernel.panic",
		"net.ipv4.conf.IFNAME.",	"net.ipv4.conf.IFNAME../all/rp_filter",
		"net.ipv4.conf..rp_filter",	"ipv4.../../ip_forward",
		"ipv4/conf/rp_filter",
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		char text[512];

		snprintf(text, sizeof(text), INTERFACE("sysctls: {'%s': 1}"), keys[i]);
		assert_refused(text, "is not a sysctl of this interface alone");
	}
}

static void test_pod_requests_allow_only_what_is_listed(void **state)
{
	CONFIG config = load(
		POLICY("namespaces: a",
		       "{pool: p, podRequest: {allow: [mac, min_tx_rate], maxCount: 4}},"
		       "{pool: p, podRequest: {annotation: A/b, allow: [addresses, maxTxRate]}}"));
	const struct pod_request *first = &config->policies[0].interfaces[0].request;
	const struct pod_request *second = &config->policies[0].interfaces[1].request;

	(void)state;
	assert_string_equal(first->annotation, "vfplug.io/request");
	assert_true(first->allow_mac && first->allow_min_tx_rate);
	assert_false(first->allow_addresses || first->allow_max_tx_rate);
	assert_int_equal(first->max_count, 4);
	assert_string_equal(second->annotation, "A/b");
	assert_true(second->allow_addresses && second->allow_max_tx_rate);
	assert_int_equal(second->max_count, 1);
}

static void test_wrong_values_are_refused(void **state)
{
	static const struct refusal cases[] = {
		{ INTERFACE("vlan: 5000"),
		  "f:4:30: vlan cannot be \"5000\"; expected a whole number from 0 to 4094" },
		{ INTERFACE("vlan: [1, 2]"), "vlan cannot be a list" },
		{ INTERFACE("vlan: 1.000"), "a whole number" },
		{ INTERFACE("vlan: -1"), "from 0 to 4094" },
		{ INTERFACE("vlan: 1, vlanQoS: 8"), "from 0 to 7" },
		{ INTERFACE("count: 0"), "from 1 to 64" },
		{ INTERFACE("mtu: 67"), "from 68 to 65535" },
		{ INTERFACE("trust: maybe"), "true, false, on, off, yes or no" },
		{ INTERFACE("trust: -1"), "true, false" },
		{ INTERFACE("name: sixteen-letters-x"), "up to 15 bytes" },
		{ INTERFACE("name: all"), "reserved" },
		{ INTERFACE("mac: '02:00'"), "a MAC address" },
		{ INTERFACE("mac: '01:00:5e:00:00:01'"), "is multicast" },
		{ INTERFACE("mac: '00:00:00:00:00:00'"), "is zero" },
		{ INTERFACE("maxTxRate: 10GB"), "whole Mbit/s" },
		{ INTERFACE("maxTxRate: 0.5"), "whole Mbit/s" },
		{ INTERFACE("maxTxRate: 1000000000"), "whole Mbit/s" },
		{ INTERFACE("network: ../x"), "starting with a letter or digit" },
		{ INTERFACE("addresses: 192.0.2.1"), "with its prefix length" },
		{ INTERFACE("addresses: 224.0.0.1/4"), "a unicast address" },
		{ INTERFACE("routes: 192.0.2.1/24"),
		  "host bits set; expected the network 192.0.2.0/24" },
		{ INTERFACE("routes: {via: 192.0.2.1}"), "to is missing" },
		{ INTERFACE("routes: {to: default, dst: default}"), "keep one" },
		{ INTERFACE("routes: {to: default, via: 192.0.2.1, gw: 192.0.2.2}"), "keep one" },
		{ INTERFACE("routes: {to: default, via: 192.0.2.1/24}"), "a gateway's address" },
		{ INTERFACE("routes: {to: '::/0', via: 192.0.2.1}"), "both must be IPv4" },
		{ INTERFACE("ipam: dhcp"), "such as {type: dhcp}" },
		{ INTERFACE("ipam: {Type: dhcp}"), "type is missing" },
		{ INTERFACE("ipam: {type: /bin/sh}"), "the file name of a plugin" },
		{ INTERFACE("ipam: {type: ..}"), "the file name of a plugin" },
		{ INTERFACE("ipam: {type: [a]}"), "the file name of a plugin" },
		{ INTERFACE("ipam: {type: a, b: 1e999}"), "too large" },
		{ INTERFACE("ipam: {type: a, b: 18446744073709551616}"), "too large" },
		{ INTERFACE("sysctls: {ipv4.a: 1, net.ipv4.conf.IFNAME.a: 2}"), "duplicate key" },
		{ INTERFACE("sysctls: {ipv4.a: }"), "cannot be set to nothing" },
		{ INTERFACE("podRequest: {allow: vlan}"),
		  "mac, addresses, minTxRate, maxTxRate, guid or defaultRoute" },
	};

	(void)state;
	assert_all_refused(cases);
}

static void test_settings_that_contradict_each_other_are_refused(void **state)
{
	static const struct refusal cases[] = {
		{ INTERFACE("count: 2, name: x"), "f:4:34: name needs count: 1" },
		{ INTERFACE("count: 2, mac: '02:00:00:00:00:01'"), "mac needs count: 1" },
		{ INTERFACE("count: 2, addresses: 192.0.2.1/24"), "addresses needs count: 1" },
		{ INTERFACE("name: x, podRequest: {maxCount: 2}"), "maxCount is 2" },
		{ INTERFACE("count: 3, podRequest: {maxCount: 2}"), "below count" },
		{ INTERFACE("addresses: 192.0.2.1/24, ipam: {type: a}"),
		  "both addresses and ipam" },
		{ INTERFACE("sourceRouting: true"), "add addresses or ipam" },
		{ INTERFACE("vlanQoS: 0"), "vlanQoS needs a vlan" },
		{ INTERFACE("vlan: 0, vlanProto: 802.1ad"), "vlanProto needs a vlan" },
		{ INTERFACE("minTxRate: 2G, maxTxRate: 1G"), "above maxTxRate" },
		{ INTERFACE("mtu: 1000, addresses: '2001:db8::1/64'"), "at least 1280" },
	};

	(void)state;
	assert_all_refused(cases);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_unwritten_settings_are_absent),
		cmocka_unit_test(test_link_and_vf_settings_are_read),
		cmocka_unit_test(test_an_untagged_vf_may_spell_out_its_defaults),
		cmocka_unit_test(test_addresses_and_routes_are_read),
		cmocka_unit_test(test_ipam_becomes_typed_json_with_exact_keys),
		cmocka_unit_test(test_whereabouts_loads_with_a_warning),
		cmocka_unit_test(test_every_spelling_of_a_sysctl_is_stored_alike),
		cmocka_unit_test(test_sysctls_beyond_the_interface_are_refused),
		cmocka_unit_test(test_pod_requests_allow_only_what_is_listed),
		cmocka_unit_test(test_wrong_values_are_refused),
		cmocka_unit_test(test_settings_that_contradict_each_other_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
