/* SPDX-License-Identifier: Apache-2.0 */
#include "link_reply.h"

#include "base/error.h"
#include "kernel/netlink/message.h"

static const uint32_t defaults[VF_SETTING_COUNT];

static struct nl_msg *pf_reply(uint16_t type, uint32_t count, const uint32_t *values,
			       struct nlattr **ret_nest)
{
	struct nl_msg *reply = reply_new(2, type, 0);

	nla_put_u32(reply, IFLA_NUM_VF, count);
	*ret_nest = nla_nest_start(reply, IFLA_VFINFO_LIST);
	for (uint32_t i = 0; i < count; i++)
		reply_add_vf(reply, i, &MAC(i), values);
	reply_end_nest(reply, *ret_nest);
	return reply;
}

static struct vf_state parse_one(uint16_t type, const uint32_t *values)
{
	struct nlattr *nest;
	CLEANUP(netlink_message_free) struct nl_msg *reply = pf_reply(type, 1, values, &nest);
	CLEANUP(vf_list_clear) struct vf_list list = { 0 };

	assert_int_equal(vf_list_parse(nlmsg_hdr(reply), &list), 0);
	return *vf_list_find(&list, 0);
}

static void test_every_setting_is_read(void **state)
{
	const uint32_t values[] = { 100, 3, VF_PROTO_8021AD, 10, 20, 1, 1, 2 };
	const struct vf_state vf = parse_one(ARPHRD_ETHER, values);

	(void)state;
	assert_memory_equal(vf.settings.value, values, sizeof(values));
	assert_null(memchr(vf.settings.present, false, VF_SETTING_COUNT));
	assert_true(hwaddr_equal(&vf.admin_mac, &MAC(0)));
}

static void test_what_the_driver_does_not_report_is_not_present(void **state)
{
	const uint32_t values[VF_SETTING_COUNT] = { [VF_SPOOF_CHECK] = -1, [VF_TRUST] = -1 };
	const struct vf_state vf = parse_one(ARPHRD_INFINIBAND, values);

	(void)state;
	assert_false(vf.settings.present[VF_SPOOF_CHECK]);
	assert_false(vf.settings.present[VF_TRUST]);
	assert_int_equal(vf.admin_mac.length, 0);
}

static void test_protocol_of_zero_is_8021q(void **state)
{
	(void)state;
	assert_int_equal(parse_one(ARPHRD_ETHER, defaults).settings.value[VF_VLAN_PROTO], 0x8100);
}

static void test_list_whose_length_has_wrapped_is_read_whole(void **state)
{
	struct nlattr *nest;
	CLEANUP(netlink_message_free) struct nl_msg *reply = NULL;
	CLEANUP(vf_list_clear) struct vf_list list = { 0 };

	(void)state;
	reply = pf_reply(ARPHRD_ETHER, 1024, defaults, &nest);
	nla_put(reply, IFLA_ADDRESS, 6, MAC(1).bytes);
	assert_true(nlmsg_hdr(reply)->nlmsg_len > 2 * 65536);
	assert_int_equal(vf_list_parse(nlmsg_hdr(reply), &list), 0);
	assert_int_equal(list.count, 1024);
	assert_true(hwaddr_equal(&vf_list_find(&list, 1023)->admin_mac, &MAC(255)));
}

static void test_list_that_is_cut_off_is_refused(void **state)
{
	struct nlattr *nest;
	CLEANUP(netlink_message_free) struct nl_msg *reply = NULL;
	struct vf_list list;

	(void)state;
	reply = pf_reply(ARPHRD_ETHER, 3, defaults, &nest);
	for (int left = nla_len(nest); left > 0; left--) {
		nlmsg_hdr(reply)->nlmsg_len--;
		assert_int_equal(vf_list_parse(nlmsg_hdr(reply), &list), -EBADMSG);
	}
}

static void test_vfs_without_a_list_are_not_supported(void **state)
{
	CLEANUP(netlink_message_free) struct nl_msg *reply = reply_new(2, ARPHRD_ETHER, 0);
	struct vf_list list;

	(void)state;
	nla_put_u32(reply, IFLA_NUM_VF, 4);
	assert_int_equal(vf_list_parse(nlmsg_hdr(reply), &list), -EOPNOTSUPP);
}

static void test_8021ad_is_sent_in_network_order(void **state)
{
	const uint32_t values[VF_SETTING_COUNT] = { 100, 3, VF_PROTO_8021AD };
	const struct vf vf = { .pf_ifindex = 2, .index = 5 };
	CLEANUP(netlink_message_free) struct nl_msg *request = vf_request_vlan(&vf, values);
	const struct nlattr *list =
		nlmsg_find_attr(nlmsg_hdr(request), sizeof(struct ifinfomsg), IFLA_VFINFO_LIST);
	const struct nlattr *vlans = nla_data(nla_data(list));
	const struct ifla_vf_vlan_info *info = nla_data(nla_data(vlans));

	(void)state;
	assert_int_equal(nla_type(vlans), IFLA_VF_VLAN_LIST);
	assert_int_equal(info->vf, 5);
	assert_memory_equal(&info->vlan_proto, "\x88\xa8", 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_every_setting_is_read),
		cmocka_unit_test(test_what_the_driver_does_not_report_is_not_present),
		cmocka_unit_test(test_protocol_of_zero_is_8021q),
		cmocka_unit_test(test_list_whose_length_has_wrapped_is_read_whole),
		cmocka_unit_test(test_list_that_is_cut_off_is_refused),
		cmocka_unit_test(test_vfs_without_a_list_are_not_supported),
		cmocka_unit_test(test_8021ad_is_sent_in_network_order),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
