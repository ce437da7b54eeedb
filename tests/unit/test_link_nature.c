/* SPDX-License-Identifier: Apache-2.0 */
#include <errno.h>
#include <linux/rtnetlink.h>

#include "base/cleanup.h"
#include "kernel/link/link.h"
#include "kernel/link/link_message.h"
#include "kernel/netlink/message.h"
#include "unit.h"

#define ATTRIBUTE_NETNS_IMMUTABLE 67

static struct link parse(int type, const char *value, size_t size)
{
	const struct ifinfomsg header = { .ifi_index = 7 };
	CLEANUP(netlink_message_free)
	struct nl_msg *message = netlink_message(RTM_NEWLINK, 0, &header, sizeof(header));
	struct link link = { 0 };

	assert_int_equal(nla_put_string(message, IFLA_IFNAME, "nic0"), 0);
	assert_int_equal(nla_put(message, type, size, value), 0);
	assert_int_equal(link_parse(nlmsg_hdr(message), &link), 0);
	assert_int_equal(link.ifindex, 7);
	return link;
}

static bool is_representor(const char *port_name)
{
	return parse(IFLA_PHYS_PORT_NAME, port_name, strlen(port_name) + 1).representor;
}

static void test_representors_are_known_by_their_port_names(void **state)
{
	(void)state;
	assert_true(is_representor("pf0vf12"));
	assert_true(is_representor("pf1sf88"));
	assert_true(is_representor("c1pf0vf0"));
	assert_true(is_representor("pf0"));
}

static void test_physical_ports_are_not_representors(void **state)
{
	(void)state;
	assert_false(is_representor("p0"));
	assert_false(is_representor("p1s2"));
	assert_false(is_representor("vf3"));
	assert_false(is_representor("pf"));
	assert_false(is_representor(""));
}

static void test_only_the_kernels_yes_makes_a_link_immovable(void **state)
{
	(void)state;
	assert_true(parse(ATTRIBUTE_NETNS_IMMUTABLE, "\1", 1).immovable);
	assert_false(parse(ATTRIBUTE_NETNS_IMMUTABLE, "", 1).immovable);
	assert_false(parse(ATTRIBUTE_NETNS_IMMUTABLE, "", 0).immovable);
	assert_false(parse(IFLA_CARRIER, "\1", 1).immovable);
}

static void test_short_message_is_refused(void **state)
{
	CLEANUP(netlink_message_free)
	struct nl_msg *message = netlink_message(RTM_NEWLINK, 0, NULL, 0);
	struct link link;

	(void)state;
	assert_int_equal(link_parse(nlmsg_hdr(message), &link), -EBADMSG);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_representors_are_known_by_their_port_names),
		cmocka_unit_test(test_physical_ports_are_not_representors),
		cmocka_unit_test(test_only_the_kernels_yes_makes_a_link_immovable),
		cmocka_unit_test(test_short_message_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
