/* SPDX-License-Identifier: Apache-2.0 */
#include <arpa/inet.h>
#include <linux/netlink.h>
#include <poll.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "fresh_host.h"
#include "kernel/scan/monitor.h"

#define ADD_VETH "ip link add v0 type veth peer name v1"

/* The kernel queues an event before it answers the request, so nothing here has to wait. */
static bool is_readable(const struct monitor *monitor)
{
	struct pollfd watched = { .fd = monitor_fd(monitor), .events = POLLIN };

	return poll(&watched, 1, 0) > 0;
}

static bool drain_all(struct monitor *monitor)
{
	bool changed = monitor_drain(monitor, NULL);

	while (is_readable(monitor))
		changed |= monitor_drain(monitor, NULL);
	return changed;
}

static struct monitor *open_monitor(enum monitor_kind kind)
{
	struct monitor *monitor = NULL;

	assert_int_equal(monitor_new(kind, &monitor), 0);
	return monitor;
}

static void assert_noticed(struct monitor *monitor, const char *command)
{
	drain_all(monitor);
	shell("%s", command);
	assert_true(is_readable(monitor));
	assert_true(drain_all(monitor));
}

static void shrink_buffer(const struct monitor *monitor)
{
	const int size = 1;

	assert_int_equal(
		setsockopt(monitor_fd(monitor), SOL_SOCKET, SO_RCVBUF, &size, sizeof(size)), 0);
}

/* Tells this namespace what udevd would. */
static void send_as_udevd(const char *subsystem)
{
	const struct sockaddr_nl group = { .nl_family = AF_NETLINK, .nl_groups = 2 };
	CLEANUP(fd_close)
	int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_KOBJECT_UEVENT);
	struct {
		char prefix[8];
		uint32_t magic, header_size, offset, length, filters[4];
		char properties[128];
	} event = {
		.prefix = "libudev", .magic = htonl(0xfeedcafe), .header_size = 40, .offset = 40
	};

	event.length = 1 + snprintf(event.properties, sizeof(event.properties),
				    "ACTION=add%cDEVPATH=/devices/test%cSUBSYSTEM=%s%cSEQNUM=1", 0,
				    0, subsystem, 0);
	assert_true(sendto(fd, &event, event.offset + event.length, 0,
			   (const struct sockaddr *)&group, sizeof(group)) > 0);
}

static void test_links_addresses_and_namespace_ids_are_changes(void **state)
{
	CLEANUP(monitor_free) struct monitor *monitor = open_monitor(MONITOR_RTNETLINK);

	(void)state;
	assert_false(monitor_drain(monitor, NULL));
	assert_noticed(monitor, ADD_VETH);
	assert_noticed(monitor, "ip addr add 192.0.2.1/24 dev v0");
	assert_noticed(monitor, "ip addr add 2001:db8::1/64 dev v0 nodad");
	assert_noticed(monitor, "ip netns add pod && ip netns set pod 3");
	assert_noticed(monitor, "ip link del v0");
}

static bool is_not_loopback(int ifindex, void *userdata)
{
	(void)userdata;
	return ifindex != 1;
}

static void test_routes_and_addresses_of_other_links_are_no_changes(void **state)
{
	const struct monitor_filter filter = { .addresses = is_not_loopback };
	CLEANUP(monitor_free) struct monitor *monitor = NULL;

	(void)state;
	shell("ip link set lo up && " ADD_VETH);
	monitor = open_monitor(MONITOR_RTNETLINK);
	shell("ip route add 192.0.2.0/24 dev lo && ip route add 2001:db8::/64 dev lo");
	assert_false(is_readable(monitor));
	shell("ip address add 192.0.2.1/32 dev lo && ip address del 192.0.2.1/32 dev lo");
	assert_false(monitor_drain(monitor, &filter));
	shell("ip address add 192.0.2.1/32 dev v0");
	assert_true(monitor_drain(monitor, &filter));
}

static void test_rtnetlink_works_on_after_an_overflow(void **state)
{
	CLEANUP(monitor_free) struct monitor *monitor = open_monitor(MONITOR_RTNETLINK);

	(void)state;
	shrink_buffer(monitor);
	assert_noticed(monitor, "seq 20 | sed 's/.*/link add type veth/' | ip -batch -");
	assert_false(monitor_drain(monitor, NULL));
	assert_noticed(monitor, ADD_VETH);
}

static void test_drain_is_bounded(void **state)
{
	CLEANUP(monitor_free) struct monitor *monitor = open_monitor(MONITOR_RTNETLINK);

	(void)state;
	shell("seq 1000 | sed 's/.*/link set lo mtu 2&00/' | ip -batch -");
	assert_true(monitor_drain(monitor, NULL));
	assert_true(is_readable(monitor));
}

static void test_kernel_events_arrive_without_udevd(void **state)
{
	CLEANUP(monitor_free) struct monitor *monitor = open_monitor(MONITOR_UDEV);

	(void)state;
	assert_noticed(monitor, ADD_VETH);
	assert_noticed(monitor, "ip link set v0 name v2");
}

static void test_udevd_is_heard_when_it_starts_later(void **state)
{
	CLEANUP(monitor_free) struct monitor *monitor = open_monitor(MONITOR_UDEV);

	(void)state;
	send_as_udevd("block");
	assert_true(is_readable(monitor));
	assert_false(drain_all(monitor));
	send_as_udevd("net");
	assert_true(drain_all(monitor));
	send_as_udevd("pci");
	assert_true(drain_all(monitor));
}

static void test_lost_events_are_a_change(void **state)
{
	CLEANUP(monitor_free) struct monitor *monitor = open_monitor(MONITOR_UDEV);

	(void)state;
	shrink_buffer(monitor);
	for (int i = 0; i < 50; i++)
		send_as_udevd("block");
	assert_true(drain_all(monitor));
	assert_false(monitor_drain(monitor, NULL));
	send_as_udevd("net");
	assert_true(drain_all(monitor));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		FRESH_TEST(test_links_addresses_and_namespace_ids_are_changes),
		FRESH_TEST(test_routes_and_addresses_of_other_links_are_no_changes),
		FRESH_TEST(test_rtnetlink_works_on_after_an_overflow),
		FRESH_TEST(test_drain_is_bounded),
		FRESH_TEST(test_kernel_events_arrive_without_udevd),
		FRESH_TEST(test_udevd_is_heard_when_it_starts_later),
		FRESH_TEST(test_lost_events_are_a_change),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
