/* SPDX-License-Identifier: Apache-2.0 */
#include "ctl/selftest/mask.h"
#include "link_reply.h"

#include "base/buffer.h"
#include "kernel/link/link_message.h"

#define GUID UINT64_C(0x0002c90300a1b2c3)

static void assert_masked(struct mask *mask, const char *text, const char *expected)
{
	CLEANUP(buffer_clear) struct buffer output = { 0 };

	mask_text(mask, text, &output);
	assert_string_equal(buffer_text(&output), expected);
}

static void test_each_value_in_a_text_keeps_its_stand_in(void **state)
{
	CLEANUP(mask_clear) struct mask mask = { 0 };

	(void)state;
	assert_masked(&mask, "refused mac=b8:59:9f:01:02:03: its MAC is B8:59:9F:01:02:03.",
		      "refused mac=02:00:00:00:00:01: its MAC is 02:00:00:00:00:01.");
	assert_masked(&mask, "guid 00:02:c9:03:00:a1:b2:c3,10.1.2.3/24 via fe80::1%x, 10.1.2.3",
		      "guid 02:00:00:00:00:00:00:02,198.18.0.3/24 via 2001:db8::4%x, 198.18.0.3");
	assert_int_equal(mask_guid(&mask, GUID), UINT64_C(0x0200000000000002));
	assert_masked(&mask, "it has the altname enxb8599f010203", "it has the altname enxname5");
}

static void test_names_go_wherever_they_stand_alone(void **state)
{
	CLEANUP(mask_clear) struct mask mask = { 0 };

	(void)state;
	mask_learn_name(&mask, "ml");
	mask_learn_name(&mask, "trainer");
	mask_learn_name(&mask, "trainer-0");
	mask_learn_name(&mask, "b8");
	assert_masked(&mask, "ml/trainer-0, trainer: mlx5 in html",
		      "name1/name2, name3: mlx5 in html");
	assert_masked(&mask, "b8:59:9f:01:02:03", "02:00:00:00:00:04");
}

static void test_what_tells_of_no_one_stays(void **state)
{
	const char *text = "0000:41:10.0:3 has 00:00:00:00:00:00, ff:ff:ff:ff:ff:ff and vlan=100";
	CLEANUP(mask_clear) struct mask mask = { 0 };

	(void)state;
	assert_string_equal(mask_name(&mask, "0000:41:10.0:3").text, "0000:41:10.0:3");
	assert_masked(&mask, text, text);
}

static void assert_lacks(const struct buffer *buffer, const void *bytes, size_t size)
{
	assert_null(memmem(buffer->data, buffer->length, bytes, size));
}

static void mask_reply(struct mask *mask, struct nl_msg *reply, struct buffer *masked)
{
	const struct nlmsghdr *header = nlmsg_hdr(reply);

	assert_int_equal(mask_link_message(mask, header, header->nlmsg_len, masked), 0);
	nlmsg_free(reply);
}

static void test_infiniband_reply_keeps_no_guid_and_no_unknown_attribute(void **state)
{
	const struct ifla_vf_guid guid = { .guid = GUID };
	struct nl_msg *reply = reply_new(2, ARPHRD_INFINIBAND, 0);
	CLEANUP(vf_list_clear) struct vf_list list = { 0 };
	CLEANUP(buffer_clear) struct buffer masked = { 0 };
	CLEANUP(link_clear) struct link link = { 0 };
	CLEANUP(mask_clear) struct mask mask = { 0 };
	struct ifla_vf_mac mac = { 0 };
	struct nlattr *vfs, *vf;
	struct hwaddr address;

	(void)state;
	hwaddr_parse("00:00:10:49:fe:c0:12:34:00:00:00:00:00:02:c9:03:00:a1:b2:c3", &address);
	memcpy(mac.mac, address.bytes, address.length);
	nla_put(reply, IFLA_ADDRESS, address.length, address.bytes);
	nla_put(reply, IFLA_PHYS_SWITCH_ID, 8, address.bytes + 12);
	nla_put_string(reply, IFLA_IFALIAS, "secret");
	nla_put_string(reply, 999, "secret");
	nla_put_u32(reply, IFLA_NUM_VF, 1);
	vfs = nla_nest_start(reply, IFLA_VFINFO_LIST);
	vf = nla_nest_start(reply, IFLA_VF_INFO);
	nla_put(reply, IFLA_VF_MAC, sizeof(mac), &mac);
	nla_put(reply, IFLA_VF_IB_NODE_GUID, sizeof(guid), &guid);
	nla_put(reply, IFLA_VF_IB_PORT_GUID, sizeof(guid), &guid);
	nla_put_string(reply, 99, "secret");
	reply_end_nest(reply, vf);
	reply_end_nest(reply, vfs);
	mask_reply(&mask, reply, &masked);

	assert_lacks(&masked, "\xa1\xb2\xc3", 3);
	assert_lacks(&masked, "\xc3\xb2\xa1", 3);
	assert_lacks(&masked, "\x12\x34", 2);
	assert_lacks(&masked, "secret", 6);
	assert_lacks(&masked, "eth0", 4);
	assert_int_equal(link_parse((const void *)masked.data, &link), 0);
	assert_int_equal(vf_list_parse((const void *)masked.data, &list), 0);
	assert_contains(hwaddr_text(&link.mac).text,
			guid_text(list.items[0].state.guids.port).text);
}

static void test_vf_list_whose_length_wraps_is_masked_to_its_end(void **state)
{
	const uint32_t values[VF_SETTING_COUNT] = { [VF_VLAN] = 7 }, count = 500;
	struct nl_msg *reply = reply_new(2, ARPHRD_ETHER, 0);
	CLEANUP(vf_list_clear) struct vf_list list = { 0 };
	CLEANUP(buffer_clear) struct buffer masked = { 0 };
	CLEANUP(mask_clear) struct mask mask = { 0 };
	struct nlattr *vfs;

	(void)state;
	nla_put_u32(reply, IFLA_NUM_VF, count);
	vfs = nla_nest_start(reply, IFLA_VFINFO_LIST);
	for (uint32_t i = 0; i < count; i++)
		reply_add_vf(reply, i, &(struct hwaddr){ 6, { 0xb8, 0x59, 0x9f, 0, i >> 8, i } },
			     values);
	reply_end_nest(reply, vfs);
	mask_reply(&mask, reply, &masked);

	assert_true(masked.length > UINT16_MAX);
	assert_lacks(&masked, "\xb8\x59\x9f", 3);
	assert_int_equal(vf_list_parse((const void *)masked.data, &list), 0);
	assert_int_equal(list.count, count);
	assert_int_equal(list.items[count - 1].state.settings.value[VF_VLAN], 7);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_each_value_in_a_text_keeps_its_stand_in),
		cmocka_unit_test(test_names_go_wherever_they_stand_alone),
		cmocka_unit_test(test_what_tells_of_no_one_stays),
		cmocka_unit_test(test_infiniband_reply_keeps_no_guid_and_no_unknown_attribute),
		cmocka_unit_test(test_vf_list_whose_length_wraps_is_masked_to_its_end),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
