/* SPDX-License-Identifier: Apache-2.0 */
#include "link_reply.h"

#include <errno.h>

#include "base/cleanup.h"
#include "kernel/netlink/message.h"
#include "kernel/pci/vf_statistics.h"

/* Each VF has the attributes before `end`, with their numbers times its own as values. */
static int parse(uint32_t count, int end, int value_size, struct vf_statistics *ret)
{
	CLEANUP(netlink_message_free) struct nl_msg *reply = reply_new(2, ARPHRD_ETHER, 0);
	struct nlattr *list;

	nla_put_u32(reply, IFLA_NUM_VF, count);
	list = nla_nest_start(reply, IFLA_VFINFO_LIST);
	for (uint32_t i = 0; i < count; i++) {
		struct nlattr *info = nlmsg_tail(nlmsg_hdr(reply)), *values;

		reply_add_vf(reply, i, &MAC(i), (uint32_t[VF_SETTING_COUNT]){ 0 });
		values = nla_nest_start(reply, IFLA_VF_STATS);
		for (int type = 0; type < end; type++)
			nla_put(reply, type, value_size, &(uint64_t){ (uint64_t)type * i << 32 });
		reply_end_nest(reply, values);
		reply_end_nest(reply, info);
	}
	reply_end_nest(reply, list);
	return vf_statistics_parse(nlmsg_hdr(reply), ret);
}

static void test_every_counter_of_every_vf_is_read(void **state)
{
	const uint64_t types[] = { IFLA_VF_STATS_RX_BYTES,   IFLA_VF_STATS_TX_BYTES,
				   IFLA_VF_STATS_RX_PACKETS, IFLA_VF_STATS_TX_PACKETS,
				   IFLA_VF_STATS_RX_DROPPED, IFLA_VF_STATS_TX_DROPPED };
	CLEANUP(vf_statistics_clear) struct vf_statistics statistics = { 0 };
	const struct vf_counters *last;

	(void)state;
	assert_int_equal(parse(512, IFLA_VF_STATS_MAX + 1, 8, &statistics), 0);
	assert_null(vf_statistics_find(&statistics, 512));
	last = vf_statistics_find(&statistics, 511);
	for (enum vf_counter i = 0; i < VF_COUNTER_COUNT; i++) {
		assert_true(last->present[i]);
		assert_int_equal(last->value[i], types[i] * 511 << 32);
	}
}

static void test_what_was_not_sent_or_is_all_zero_is_not_present(void **state)
{
	CLEANUP(vf_statistics_clear) struct vf_statistics statistics = { 0 };

	(void)state;
	assert_int_equal(parse(2, IFLA_VF_STATS_RX_DROPPED, 8, &statistics), 0);
	assert_null(memchr(statistics.items[0].present, true, VF_COUNTER_COUNT));
	assert_true(statistics.items[1].present[VF_TX_BYTES]);
	assert_false(statistics.items[1].present[VF_RX_DROPPED]);
}

static void test_short_counter_is_refused(void **state)
{
	struct vf_statistics statistics;

	(void)state;
	assert_int_equal(parse(1, IFLA_VF_STATS_MAX + 1, 4, &statistics), -EBADMSG);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_every_counter_of_every_vf_is_read),
		cmocka_unit_test(test_what_was_not_sent_or_is_all_zero_is_not_present),
		cmocka_unit_test(test_short_counter_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
