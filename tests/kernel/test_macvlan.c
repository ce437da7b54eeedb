/* SPDX-License-Identifier: Apache-2.0 */
#include <fcntl.h>
#include <linux/netlink.h>
#include <net/if.h>

#include "base/error.h"
#include "fresh_host.h"
#include "kernel/link/link.h"
#include "kernel/link/macvlan.h"
#include "kernel/netlink/netlink.h"

static struct netlink *host, *pod;
static int pod_fd, lower;
static struct link found;
static struct error error;

static int set_up(void **state)
{
	assert_int_equal(fresh_host(state), 0);
	shell("ip netns add pod && ip link add eth0 mtu 9000 type veth peer name eth1");
	lower = (int)if_nametoindex("eth0");
	pod_fd = open("/run/netns/pod", O_RDONLY | O_CLOEXEC);
	assert_int_equal(netlink_open(-1, NETLINK_ROUTE, &host), 0);
	return netlink_open(pod_fd, NETLINK_ROUTE, &pod);
}

static int tear_down(void **state)
{
	(void)state;
	link_clear(&found);
	netlink_free(&host);
	netlink_free(&pod);
	fd_close(&pod_fd);
	return 0;
}

static int add(const char *name, uint8_t last_byte, uint32_t mtu)
{
	const struct hwaddr mac = { 6, { 2, 0, 0, 0, 0, last_byte } };

	return macvlan_add(host, lower, pod_fd, name, &mac, mtu, &error);
}

static int find(struct netlink *netlink, const char *name)
{
	link_clear(&found);
	return link_get_by_name(netlink, name, &found, NULL);
}

static void test_it_is_made_in_the_namespace_as_asked(void **state)
{
	(void)state;
	assert_int_equal(add("net1", 1, 1400), 0);
	assert_int_equal(find(host, "net1"), -ENODEV);
	assert_int_equal(find(pod, "net1"), 0);
	assert_string_equal(hwaddr_text(&found.mac).text, "02:00:00:00:00:01");
	assert_int_equal(found.mtu, 1400);
	assert_int_equal(found.lower, lower);
	shell("ip -n pod -d link show net1 | grep -q 'macvlan mode bridge'");

	assert_int_equal(add("net2", 2, 0), 0);
	assert_int_equal(find(pod, "net2"), 0);
	assert_int_equal(found.mtu, 9000);
}

static void test_only_a_name_in_the_namespace_is_in_the_way(void **state)
{
	(void)state;
	assert_int_equal(add("eth0", 1, 1400), 0);
	assert_int_equal(add("eth1", 2, 1400), 0);
	assert_int_equal(find(pod, "eth0"), 0);
	assert_string_equal(found.kind, "macvlan");
	assert_int_equal(find(host, "eth0"), 0);
	assert_int_equal(found.mtu, 9000);

	assert_int_equal(add("eth0", 3, 0), -EEXIST);
	assert_contains(error.message, "cannot make the macvlan eth0");
}

static void test_a_refusal_leaves_nothing(void **state)
{
	(void)state;
	assert_int_equal(add("net1", 1, 9001), -EINVAL);
	assert_int_equal(add("net%d", 1, 0), -EINVAL);
	lower = 9999;
	assert_int_equal(add("net1", 1, 0), -ENODEV);
	shell("test -z \"$(ip -n pod link show type macvlan)\"");
}

static void test_removal_can_be_repeated(void **state)
{
	int ifindex;

	(void)state;
	assert_int_equal(add("net1", 1, 0), 0);
	assert_int_equal(find(pod, "net1"), 0);
	ifindex = found.ifindex;
	assert_int_equal(macvlan_remove(pod, ifindex, &error), 0);
	assert_int_equal(find(pod, "net1"), -ENODEV);
	assert_int_equal(macvlan_remove(pod, ifindex, &error), 0);
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(test_it_is_made_in_the_namespace_as_asked),
		TEST(test_only_a_name_in_the_namespace_is_in_the_way),
		TEST(test_a_refusal_leaves_nothing),
		TEST(test_removal_can_be_repeated),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
