/* SPDX-License-Identifier: Apache-2.0 */
/* Adaptive coalescing, which no link in the tests has, against a constructed driver. Like Intel's,
 * it takes no interval while it adapts. */
#include "unit.h"

#include <linux/ethtool_netlink.h>
#include <linux/genetlink.h>

#include "base/error.h"
#include "kernel/link/ethtool_netlink.h"
#include "kernel/link/tunables.h"
#include "kernel/netlink/generic.h"

static struct driver {
	uint32_t usecs;
	uint8_t adaptive;
} driver;
static unsigned writes;
static const struct ethtool card = { .family = 20, .ifindex = 5 };

struct nl_msg *ethtool_request(const struct ethtool *ethtool, uint8_t command)
{
	return generic_message(ethtool->family, command, ETHTOOL_GENL_VERSION);
}

int ethtool_send(const struct ethtool *ethtool, struct nl_msg *request,
		 int (*reply)(struct nlmsghdr *message, void *userdata), void *userdata,
		 struct error *error)
{
	CLEANUP(netlink_message_free)
	struct nl_msg *answer = generic_message(ethtool->family, 0, 1);
	CLEANUP(netlink_message_free) struct nl_msg *message = request;
	const struct nlmsghdr *sent = nlmsg_hdr(message);
	const struct genlmsghdr *header = nlmsg_data(sent);
	struct driver asked = driver;

	if (header->cmd == ETHTOOL_MSG_COALESCE_GET) {
		nla_put_u32(answer, ETHTOOL_A_COALESCE_RX_USECS, driver.usecs);
		nla_put_u8(answer, ETHTOOL_A_COALESCE_USE_ADAPTIVE_RX, driver.adaptive);
		return reply(nlmsg_hdr(answer), userdata);
	}
	if (header->cmd != ETHTOOL_MSG_COALESCE_SET)
		return error_set(error, -EOPNOTSUPP, "not supported");
	assert_true(netlink_get(generic_find(sent, ETHTOOL_A_COALESCE_RX_USECS), &asked.usecs,
				sizeof(asked.usecs)));
	assert_true(netlink_get(generic_find(sent, ETHTOOL_A_COALESCE_USE_ADAPTIVE_RX),
				&asked.adaptive, sizeof(asked.adaptive)));
	if (asked.adaptive && asked.usecs != driver.usecs)
		return error_set(error, -EINVAL, "it adapts");
	driver = asked;
	writes++;
	return 0;
}

static struct tunable_values read_values(void)
{
	struct tunable_values values;

	assert_int_equal(tunables_read(&card, &values, NULL), 0);
	return values;
}

static void test_an_interval_turns_adapting_off_and_both_come_back(void **state)
{
	const size_t usecs = tunable_find(TUNE_COALESCE, ETHTOOL_A_COALESCE_RX_USECS);
	struct tunable_values baseline, wish = { 0 };

	(void)state;
	driver = (struct driver){ .usecs = 50, .adaptive = 1 };
	baseline = read_values();
	writes = 0;
	assert_int_equal(tunables_restore(&card, &baseline, NULL), 0);
	assert_int_equal(writes, 0);

	wish.present[usecs] = true;
	for (wish.value[usecs] = 50; wish.value[usecs] <= 100; wish.value[usecs] += 50) {
		assert_int_equal(tunables_tune(&card, &wish, NULL), 0);
		assert_true(driver.usecs == wish.value[usecs] && !driver.adaptive);
		assert_int_equal(tunables_restore(&card, &baseline, NULL), 0);
		assert_true(driver.usecs == 50 && driver.adaptive);
	}
}

static void test_an_interval_that_the_driver_adapts_is_no_difference(void **state)
{
	struct tunable_values baseline, now;
	struct error error;

	(void)state;
	for (uint8_t adaptive = 0; adaptive <= 1; adaptive++) {
		driver = (struct driver){ .usecs = 50, .adaptive = adaptive };
		baseline = read_values();
		driver.usecs = 8;
		now = read_values();
		assert_int_equal(tunables_compare(&baseline, &now, NULL), adaptive ? 0 : -EUCLEAN);
	}
	driver.adaptive = 0;
	now = read_values();
	assert_int_equal(tunables_compare(&baseline, &now, &error), -EUCLEAN);
	assert_string_equal(error.message, "ethtool.coalesce.adaptiveRx is 0, and was 1");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_an_interval_turns_adapting_off_and_both_come_back),
		cmocka_unit_test(test_an_interval_that_the_driver_adapts_is_no_difference),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
