/* SPDX-License-Identifier: Apache-2.0 */
#include <net/if_arp.h>

#include "plan/select.h"
#include "test_config.h"

/* Each puts the keys under test at the start of a line. */
#define HOST(keys) "pools: [{name: p, mode: hostDevice, selectors: {ifNames: a},\n" keys "}]\n"
#define SHARED(keys) \
	"pools: [{name: p, mode: shared, rdmaHcaMax: 2, selectors: {ifNames: a},\n" keys "}]\n"
#define SELECT(keys) "pools: [{name: p, mode: hostDevice, selectors: {\n" keys "}}]\n"
#define USE(keys) \
	"policies: [{name: q, match: {namespaces: ml}, interfaces: [{pool: p,\n" keys "}]}]\n"
#define VFIO HOST("deviceType: vfio-pci")

static void test_what_cannot_work_is_refused(void **state)
{
	static const struct refusal cases[] = {
		{ SELECT("macAddresses: 02:00:00:00:05"), "a unicast MAC address" },
		{ SELECT("macAddresses: 01:00:5e:00:00:01"), "a unicast MAC address" },
		{ SHARED("allowDefaultRoute: true"),
		  "f:2:1: allowDefaultRoute is for links that move" },
		{ HOST("allowDefaultRoute: true, deviceType: vfio"), "f:2:1: allowDefaultRoute" },
		{ HOST("allowNoIommu: true"), "f:2:1: allowNoIommu is for devices that are bound" },
		{ HOST("shareLink: ipvlan"), "f:2:1: shareLink is the link that a share gets" },
		{ SHARED("shareLink: veth"), "macvlan or ipvlan" },
		{ SHARED("shareLink: ipvlan") USE("mac: 02:00:00:00:00:01"),
		  "f:4:1: mac cannot be set" },
		{ SHARED("shareLink: ipvlan") USE("podRequest: {allow: mac}"),
		  "mac cannot be set" },
		{ VFIO USE("mac: 02:00:00:00:00:01"), "f:4:1: mac cannot be set" },
		{ VFIO USE("mtu: 9000"), "f:4:1: mtu needs a kernel interface" },
		{ VFIO USE("vlan: 7"), "f:4:1: vlan is a VF setting" },
		{ VFIO USE("inheritAddresses: true"),
		  "f:4:1: inheritAddresses needs a link that moves" },
		{ SHARED("") USE("inheritAddresses: true"),
		  "f:4:1: inheritAddresses needs a link" },
		{ HOST("") USE("inheritAddresses: true, addresses: 192.0.2.1/24"),
		  "both inheritAddresses and addresses" },
		{ HOST("") USE("inheritAddresses: true, ipam: {type: dhcp}"),
		  "both inheritAddresses and ipam" },
		{ HOST("") USE("inheritAddresses: true, podRequest: {allow: addresses}"),
		  "both inheritAddresses and a podRequest" },
	};

	(void)state;
	assert_all_refused(cases);
}

static void test_inherited_addresses_are_routed_by_source_unless_told_not_to(void **state)
{
	CONFIG usual = load(HOST("") USE("inheritAddresses: true, count: 2"));
	CONFIG plain =
		load(HOST("") USE("inheritAddresses: true, sourceRouting: false, routes: default"));

	(void)state;
	assert_true(first_interface(usual)->settings.source_routing);
	assert_false(first_interface(plain)->settings.source_routing);
	assert_int_equal(usual->warnings.count + plain->warnings.count, 0);
}

static void test_only_a_share_on_ethernet_gets_an_ipvlan(void **state)
{
	CONFIG config = load(SHARED("shareLink: ipvlan"));

	(void)state;
	assert_int_equal(pool_kind(config->pools, ARPHRD_ETHER), LEASE_IPVLAN);
	assert_int_equal(pool_kind(config->pools, ARPHRD_INFINIBAND), LEASE_HCA);
}

static void test_a_nic_on_vfio_is_selected_by_the_link_that_it_had(void **state)
{
	CONFIG config = load(SELECT("macAddresses: 02-00-00-00-00-0A, linkTypes: ether"));
	const struct hardware bound = { .pci = "0000:00:06.0", .driver = "vfio-pci" };
	struct original_driver original = { .known = true,
					    .mac = { 6, { 2, 0, 0, 0, 0, 10 } },
					    .link_type = ARPHRD_ETHER };

	(void)state;
	assert_ptr_equal(select_pool_as_found(config, &bound, &original), config->pools);
	original.mac.bytes[5]++;
	assert_null(select_pool_as_found(config, &bound, &original));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_what_cannot_work_is_refused),
		cmocka_unit_test(test_inherited_addresses_are_routed_by_source_unless_told_not_to),
		cmocka_unit_test(test_only_a_share_on_ethernet_gets_an_ipvlan),
		cmocka_unit_test(test_a_nic_on_vfio_is_selected_by_the_link_that_it_had),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
