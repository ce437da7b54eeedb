/* SPDX-License-Identifier: Apache-2.0 */
#include "../unit/unit.h"

#include <fcntl.h>
#include <linux/netlink.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/json.h"
#include "kernel/link/attributes.h"
#include "kernel/link/link.h"
#include "kernel/netlink/netlink.h"

/* A macvlan has protodown, and a veth has features of its own. Both are in another namespace. */
#define MACVLAN 50
#define VETH 51

static int ifindex;
static struct netlink *pod;
static int pod_fd;
static struct attributes *baseline;
static struct error error;

static void in_pod(const char *command)
{
	shell("ip netns exec pod %s >/dev/null", command);
}

static struct json *read_as_json(void)
{
	CLEANUP(attributes_free) struct attributes *attributes = NULL;
	struct json *json = json_new_object();

	assert_int_equal(attributes_read(pod, ifindex, &attributes, &error), 0);
	attributes_to_json(attributes, json);
	return json;
}

static void read_as_text(struct buffer *text)
{
	CLEANUP(json_free) struct json *json = read_as_json();

	assert_int_equal(json_format(json, false, text), 0);
}

static void take_baseline(int of)
{
	CLEANUP(json_free) struct json *json = NULL;

	ifindex = of;
	json = read_as_json();
	attributes_free(&baseline);
	assert_int_equal(attributes_from_json(json, &baseline), 0);
}

static int set_up(void **state)
{
	(void)state;
	assert_non_null(getenv("VFPLUG_SANDBOX"));
	shell("ip netns add pod");
	in_pod("ip link add lower index 51 type veth");
	in_pod("ip link add eth1 index 50 link lower type macvlan");
	pod_fd = open("/run/netns/pod", O_RDONLY | O_CLOEXEC);
	assert_int_equal(netlink_open(pod_fd, NETLINK_ROUTE, &pod), 0);
	take_baseline(MACVLAN);
	return 0;
}

static int tear_down(void **state)
{
	(void)state;
	attributes_free(&baseline);
	netlink_free(&pod);
	fd_close(&pod_fd);
	shell("ip netns del pod");
	return 0;
}

static void assert_noticed_and_undone(const char *command, const char *message)
{
	CLEANUP(buffer_clear) struct buffer before = { 0 };
	CLEANUP(buffer_clear) struct buffer after = { 0 };

	read_as_text(&before);
	in_pod(command);
	assert_int_equal(attributes_verify(pod, ifindex, baseline, &error), -EUCLEAN);
	assert_contains(error.message, message);
	if (attributes_restore(pod, ifindex, baseline, &error) < 0 ||
	    attributes_verify(pod, ifindex, baseline, &error) < 0)
		fail_msg("%s: %s", command, error.message);
	read_as_text(&after);
	assert_string_equal(buffer_text(&after), buffer_text(&before));
}

static void test_each_change_is_noticed_and_undone(void **state)
{
	static const char *const cases[][2] = {
		{ "ip link set eth1 mtu 1300", "mtu is 1300, and was 1500" },
		{ "ip link set eth1 txqueuelen 7", "tx_queue_length is 7" },
		{ "ip link set eth1 group 3", "group is 3" },
		{ "ip link set eth1 mode dormant", "link_mode is 1" },
		{ "ip link set eth1 protodown on", "protodown is 1" },
		{ "ip link set eth1 protodown on protodown_reason 3 on", "protodown_reasons is 8" },
		{ "ip link set eth1 gso_max_size 3000", "gso_max_size is 3000" },
		{ "ip link set eth1 gso_max_segs 5", "gso_max_segs is 5" },
		{ "ip link set eth1 promisc on", "promisc is 1" },
		{ "ip link set eth1 allmulticast on", "allmulti is 1" },
		{ "ip link set eth1 arp off", "noarp is 1" },
		{ "ip link set eth1 multicast off", "multicast is 0" },
		{ "ip link set eth1 dynamic on", "dynamic is 1" },
		{ "ip link set eth1 trailers off", "notrailers is 1" },
		{ "sh -c 'echo 0x7006 >/sys/class/net/eth1/flags'", "debug is 1" },
		{ "ip link set eth1 alias mine", "alias is \"mine\", and was \"\"" },
		{ "ip link set eth1 broadcast 02:00:00:00:00:09",
		  "broadcast is 02:00:00:00:00:09" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_noticed_and_undone(cases[i][0], cases[i][1]);
}

static void test_ipv4_limit_survives_the_side_effect_of_the_general_one(void **state)
{
	CLEANUP(json_free) struct json *json = read_as_json();

	(void)state;
	json_add_u64(json, "gso_ipv4_max_size", 3000);
	json_add_u64(json, "gro_ipv4_max_size", 4000);
	attributes_free(&baseline);
	assert_int_equal(attributes_from_json(json, &baseline), 0);
	assert_int_equal(attributes_restore(pod, ifindex, baseline, &error), 0);
	assert_noticed_and_undone("ip link set eth1 gso_max_size 3000", "gso_max_size");
}

static void test_alias_that_is_not_utf8_comes_back(void **state)
{
	(void)state;
	in_pod("ip link set eth1 alias 'caf\xe9'");
	take_baseline(MACVLAN);
	assert_noticed_and_undone("ip link set eth1 alias ''", "caf\xe9");
}

static void test_features_come_back_with_those_that_depend_on_them(void **state)
{
	(void)state;
	take_baseline(VETH);
	assert_noticed_and_undone("ethtool -K lower rx off",
				  "feature rx-checksum is off, and was on");
	assert_noticed_and_undone("ethtool -K lower sg off tx off", "feature tx-");
	in_pod("ethtool -K lower sg off");
	take_baseline(VETH);
	assert_noticed_and_undone("ethtool -K lower sg on gso off", "tx-scatter-gather");
}

static void test_baseline_fits_a_link_that_was_made_anew(void **state)
{
	(void)state;
	in_pod("ip link del eth1");
	assert_int_equal(attributes_restore(pod, ifindex, baseline, &error), -ENODEV);
	in_pod("ip link add renamed index 50 link lower type macvlan");
	assert_int_equal(attributes_verify(pod, ifindex, baseline, &error), 0);
}

static void test_restoring_goes_on_after_a_refusal(void **state)
{
	(void)state;
	in_pod("ip link set eth1 alias mine");
	in_pod("ip link set lower mtu 1400");
	assert_int_equal(attributes_restore(pod, ifindex, baseline, &error), -EINVAL);
	assert_contains(error.message, "cannot restore mtu to 1500");
	in_pod("ip link set lower mtu 1500");
	assert_int_equal(link_set_mtu(pod, ifindex, 1500, &error), 0);
	assert_int_equal(attributes_verify(pod, ifindex, baseline, &error), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(test_each_change_is_noticed_and_undone, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(
			test_ipv4_limit_survives_the_side_effect_of_the_general_one, set_up,
			tear_down),
		cmocka_unit_test_setup_teardown(test_alias_that_is_not_utf8_comes_back, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(
			test_features_come_back_with_those_that_depend_on_them, set_up, tear_down),
		cmocka_unit_test_setup_teardown(test_baseline_fits_a_link_that_was_made_anew,
						set_up, tear_down),
		cmocka_unit_test_setup_teardown(test_restoring_goes_on_after_a_refusal, set_up,
						tear_down),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
