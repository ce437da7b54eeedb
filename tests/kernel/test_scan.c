/* SPDX-License-Identifier: Apache-2.0 */
#include <net/if.h>
#include <net/if_arp.h>

#include "base/error.h"
#include "base/text.h"
#include "fresh_host.h"
#include "kernel/link/ethtool.h"
#include "kernel/pci/switchdev.h"
#include "kernel/scan/scan.h"

#define ADD_VETH "ip link add v0 type veth peer name v1"

static bool find(const char *id, struct device_info *ret)
{
	CLEANUP(scan_clear) struct scan scan = { 0 };
	struct error error;

	if (scan_take(&scan, &error) < 0)
		fail_msg("%s", error.message);
	for (size_t i = 0; i < scan.count; i++)
		if (text_equal(scan.items[i].hardware.id, id)) {
			*ret = scan.items[i];
			return true;
		}
	return false;
}

/* The whole scan and the single one must agree. */
static struct device_info device(const char *id)
{
	struct device_info whole = { 0 }, one = { 0 };

	assert_true(find(id, &whole));
	assert_int_equal(scan_one(id, &one, NULL), 0);
	assert_string_equal(one.host_use, whole.host_use);
	assert_string_equal(one.hardware.name, whole.hardware.name);
	assert_int_equal(one.ifindex, whole.ifindex);
	assert_int_equal(one.in_use, whole.in_use);
	assert_int_equal(one.no_carrier, whole.no_carrier);
	assert_int_equal(one.up, whole.up);
	assert_int_equal(one.enslaved, whole.enslaved);
	return whole;
}

static void assert_host_use(const char *id, const char *host_use, bool in_use)
{
	const struct device_info found = device(id);

	assert_string_equal(found.host_use, host_use);
	assert_int_equal(found.in_use, in_use);
}

static void test_link_without_pci_goes_by_its_name(void **state)
{
	struct device_info found;

	(void)state;
	shell(ADD_VETH);
	found = device("v0");
	assert_int_equal(found.ifindex, if_nametoindex("v0"));
	assert_string_equal(found.hardware.driver, "veth");
	assert_string_equal(found.hardware.pci, "");
	assert_int_equal(found.hardware.link_type, ARPHRD_ETHER);
	assert_true(found.settled);
	assert_false(found.no_carrier);
	assert_false(found.up);
	assert_int_equal(found.group.number, -1);
	shell("ip link set v0 up");
	assert_true(device("v0").up);
	assert_true(device("v0").no_carrier);
}

static void test_other_names_are_no_devices(void **state)
{
	static const char *const ids[] = {
		"lo", "alt", "absent", "", "..", "v0/.", "ffff:ff:1f.7", "a-name-that-is-too-long"
	};
	struct device_info found;

	(void)state;
	shell(ADD_VETH " && ip link property add dev v0 altname alt");
	for (size_t i = 0; i < ARRAY_SIZE(ids); i++) {
		assert_false(find(ids[i], &found));
		assert_int_equal(scan_one(ids[i], &found, NULL), -ENODEV);
	}
}

static void test_only_an_address_beyond_link_local_means_use(void **state)
{
	(void)state;
	shell(ADD_VETH
	      " && ip link set v0 up && ip link set v1 up && ip addr add fe80::1/64 dev v0");
	assert_host_use("v0", "", false);
	shell("ip addr add 192.0.2.1/24 dev v0");
	assert_host_use("v0", "", true);
}

static void test_default_route_in_any_table_or_family_is_refused(void **state)
{
	(void)state;
	shell(ADD_VETH " && ip link set v0 up && ip link set v1 up");
	shell("ip route add default dev v0 table 100 && ip -6 route add default dev v1");
	assert_host_use("v0", HOST_USE_SPARE_DEFAULT_ROUTE, true);
	assert_host_use("v1", "it carries a default route, and the host has no better one for IPv6",
			true);
}

static void test_bridge_and_its_port_are_refused(void **state)
{
	(void)state;
	shell(ADD_VETH " && ip link add br0 type bridge");
	assert_host_use("br0", "it cannot move to another namespace", false);
	shell("ip link set v0 master br0");
	assert_host_use("v0", "it is enslaved to br0", true);
	assert_host_use("br0", "it is the master of v0", true);
	assert_true(device("v0").enslaved);
	assert_false(device("br0").enslaved);
	assert_host_use("v1", "", false);
}

static void test_macvlan_above_is_refused_wherever_it_is(void **state)
{
	struct device_info found = { 0 };

	(void)state;
	shell(ADD_VETH " && ip link add mv0 link v0 type macvlan");
	assert_host_use("v0", "it has the macvlan mv0 above it", true);
	shell("ip netns add pod && ip link set mv0 netns pod");
	assert_true(find("v0", &found));
	assert_string_equal(found.host_use,
			    "it has the macvlan mv0 above it, in another namespace");
	assert_host_use("v1", "", false);
}

static void test_sysfs_of_another_namespace_does_not_mislead(void **state)
{
	struct device_info found;

	(void)state;
	shell(ADD_VETH " && ip link add old type bridge && ip netns add keep");
	shell("mount --bind /proc/self/ns/net /run/netns/keep");
	assert_int_equal(unshare(CLONE_NEWNET), 0);
	shell(ADD_VETH " && ip link add mv0 link v0 type macvlan");
	assert_host_use("v0", "it has the macvlan mv0 above it", true);
	assert_false(find("old", &found));
	assert_int_equal(scan_one("old", &found, NULL), -ENODEV);
}

static void test_a_look_gives_no_namespace_an_id(void **state)
{
	CLEANUP(scan_clear) struct scan scan = { 0 };

	(void)state;
	shell(ADD_VETH " && ip netns add pod");
	assert_int_equal(scan_look(&scan, NULL), 0);
	assert_true(scan.count >= 2);
	shell("test -z \"$(ip netns list-id)\"");
	device("v0");
	shell("test -n \"$(ip netns list-id)\"");
}

static void test_speed_is_the_drivers_or_unknown(void **state)
{
	uint32_t speed_mbps = 1;

	(void)state;
	shell(ADD_VETH " && ip link add br0 type bridge");
	assert_int_equal(link_speed_read((int)if_nametoindex("v0"), &speed_mbps), 0);
	assert_int_equal(speed_mbps, 10000);
	assert_int_equal(link_speed_read((int)if_nametoindex("br0"), &speed_mbps), 0);
	assert_int_equal(speed_mbps, 0);
	assert_int_equal(link_speed_read(9999, &speed_mbps), -ENODEV);
}

static void test_device_unknown_to_devlink_is_not_switchdev(void **state)
{
	bool switchdev = true;

	(void)state;
	assert_int_equal(switchdev_read("ffff:ff:1f.7", &switchdev, NULL), 0);
	assert_false(switchdev);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		FRESH_TEST(test_link_without_pci_goes_by_its_name),
		FRESH_TEST(test_other_names_are_no_devices),
		FRESH_TEST(test_only_an_address_beyond_link_local_means_use),
		FRESH_TEST(test_default_route_in_any_table_or_family_is_refused),
		FRESH_TEST(test_bridge_and_its_port_are_refused),
		FRESH_TEST(test_macvlan_above_is_refused_wherever_it_is),
		FRESH_TEST(test_sysfs_of_another_namespace_does_not_mislead),
		FRESH_TEST(test_a_look_gives_no_namespace_an_id),
		FRESH_TEST(test_speed_is_the_drivers_or_unknown),
		FRESH_TEST(test_device_unknown_to_devlink_is_not_switchdev),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
