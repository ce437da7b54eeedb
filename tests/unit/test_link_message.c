/* SPDX-License-Identifier: Apache-2.0 */
#include "link_reply.h"

#include <linux/if.h>

#include "base/error.h"
#include "kernel/link/link.h"
#include "kernel/link/link_message.h"
#include "kernel/netlink/message.h"

static void test_link_is_read_with_its_names_and_relatives(void **state)
{
	CLEANUP(netlink_message_free) struct nl_msg *reply = NULL;
	CLEANUP(link_clear) struct link link = { 0 };
	struct nlattr *nest;

	(void)state;
	reply = reply_new(7, ARPHRD_INFINIBAND, IFF_UP | IFF_LOWER_UP);
	nla_put(reply, IFLA_ADDRESS, 20, (uint8_t[20]){ [19] = 9 });
	nla_put_u32(reply, IFLA_MTU, 4092);
	nla_put_u32(reply, IFLA_MASTER, 3);
	nla_put_string(reply, IFLA_PARENT_DEV_NAME, "0000:41:10.0");
	nest = nla_nest_start(reply, IFLA_PROP_LIST);
	nla_put_string(reply, IFLA_ALT_IFNAME, "ibp65s0f0v0");
	reply_end_nest(reply, nest);

	assert_int_equal(link_parse(nlmsg_hdr(reply), &link), 0);
	assert_int_equal(link.ifindex, 7);
	assert_int_equal(link.type, ARPHRD_INFINIBAND);
	assert_int_equal(link.mac.length, 20);
	assert_int_equal(link.mtu, 4092);
	assert_int_equal(link.master, 3);
	assert_int_equal(link.lower_nsid, -1);
	assert_true(link.carrier);
	assert_string_equal(link.parent, "0000:41:10.0");
	assert_true(strv_contains(&link.altnames, "ibp65s0f0v0"));
}

static void test_attribute_of_the_wrong_size_is_refused(void **state)
{
	static const int cases[][2] = { { IFLA_MTU, 2 },
					{ IFLA_ADDRESS, 33 },
					{ IFLA_IFNAME, 16 } };
	char bytes[64];

	(void)state;
	memset(bytes, 'x', sizeof(bytes));
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		CLEANUP(netlink_message_free) struct nl_msg *reply = reply_new(7, ARPHRD_ETHER, 0);
		struct link link;

		nla_put(reply, cases[i][0], cases[i][1], bytes);
		assert_int_equal(link_parse(nlmsg_hdr(reply), &link), -EBADMSG);
	}
}

static void test_query_asks_for_neither_vfs_nor_statistics(void **state)
{
	CLEANUP(netlink_message_free) struct nl_msg *query = link_query(0, 1, 0);
	const struct nlattr *mask =
		nlmsg_find_attr(nlmsg_hdr(query), sizeof(struct ifinfomsg), IFLA_EXT_MASK);

	(void)state;
	assert_int_equal(nla_get_u32(mask), RTEXT_FILTER_SKIP_STATS);
}

static void test_failed_dump_keeps_its_errno_and_explanation(void **state)
{
	CLEANUP(netlink_message_free) struct nl_msg *done = NULL;
	const int code = -EINVAL;
	struct error error;

	(void)state;
	done = netlink_message(NLMSG_DONE, NLM_F_ACK_TLVS, &code, sizeof(code));
	nla_put_string(done, NLMSGERR_ATTR_MSG, "no such id");
	assert_int_equal(netlink_parse_status(nlmsg_hdr(done), &error), -EINVAL);
	assert_string_equal(error.message, "Invalid argument (no such id)");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_link_is_read_with_its_names_and_relatives),
		cmocka_unit_test(test_attribute_of_the_wrong_size_is_refused),
		cmocka_unit_test(test_query_asks_for_neither_vfs_nor_statistics),
		cmocka_unit_test(test_failed_dump_keeps_its_errno_and_explanation),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
