/* SPDX-License-Identifier: Apache-2.0 */
#include <linux/devlink.h>
#include <linux/genetlink.h>

#include "base/cleanup.h"
#include "kernel/netlink/message.h"
#include "kernel/pci/switchdev.h"
#include "unit.h"

static bool reply_says_switchdev(int type, uint16_t value, size_t size)
{
	const struct genlmsghdr header = { .cmd = DEVLINK_CMD_ESWITCH_GET };
	CLEANUP(netlink_message_free)
	struct nl_msg *message = netlink_message(GENL_MIN_ID + 5, 0, &header, sizeof(header));

	assert_int_equal(nla_put_string(message, DEVLINK_ATTR_BUS_NAME, "pci"), 0);
	assert_int_equal(nla_put_string(message, DEVLINK_ATTR_DEV_NAME, "0000:41:00.0"), 0);
	assert_int_equal(nla_put(message, type, size, &value), 0);
	return switchdev_in_reply(nlmsg_hdr(message));
}

static void test_switchdev_is_told_from_legacy(void **state)
{
	(void)state;
	assert_true(
		reply_says_switchdev(DEVLINK_ATTR_ESWITCH_MODE, DEVLINK_ESWITCH_MODE_SWITCHDEV, 2));
	assert_false(
		reply_says_switchdev(DEVLINK_ATTR_ESWITCH_MODE, DEVLINK_ESWITCH_MODE_LEGACY, 2));
}

static void test_reply_without_a_mode_is_not_switchdev(void **state)
{
	(void)state;
	assert_false(reply_says_switchdev(DEVLINK_ATTR_ESWITCH_ENCAP_MODE, 1, 2));
	assert_false(reply_says_switchdev(DEVLINK_ATTR_ESWITCH_MODE, 1, 1));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_switchdev_is_told_from_legacy),
		cmocka_unit_test(test_reply_without_a_mode_is_not_switchdev),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
