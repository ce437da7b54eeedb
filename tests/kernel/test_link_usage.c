/* SPDX-License-Identifier: Apache-2.0 */
#include "ip_bench.h"

#include <sys/socket.h>

#include "base/text.h"
#include "kernel/ip/host_baseline.h"
#include "kernel/ip/link_usage.h"
#include "kernel/ip/route_watch.h"
#include "kernel/link/link.h"
#include "kernel/ip/route_ties.h"

/* Each runs twice: on dumps alone, and on events. */
#define BOTH_WAYS(test)                                                       \
	BENCH_TEST(test),                                                     \
	{                                                                     \
#test "_by_events", test, watch_set_up, watch_tear_down, NULL \
	}
#define WATCH_TEST(test) cmocka_unit_test_setup_teardown(test, watch_set_up, watch_tear_down)

static int watch_fd;

static bool is_nic(const struct link *link, const void *userdata)
{
	(void)userdata;
	return text_after(link->name, "nic");
}

static struct link_usage read_usage(struct bench *bench)
{
	CLEANUP(links_clear) struct links links = { 0 };
	struct link_usage usage = { 0 };

	assert_ok(bench, link_list(bench->host, &links, &bench->error));
	assert_ok(bench, link_usage_read(bench->host, &links, is_nic, NULL, &usage, &bench->error));
	return usage;
}

static void assert_default_routes(struct bench *bench, size_t count)
{
	CLEANUP(link_usage_clear) struct link_usage usage = read_usage(bench);

	assert_int_equal(usage.default_route_count, count);
	for (size_t i = 0; i < count; i++)
		assert_int_equal(usage.default_route[i], if_nametoindex(i == 0 ? "nic0" : "nic1"));
}

/* NULL: nothing holds nic0. */
static void assert_held(struct bench *bench, const char *reason)
{
	CLEANUP(link_usage_clear) struct link_usage usage = read_usage(bench);
	const char *found = "";

	for (size_t i = usage.hold_count; i-- > 0;)
		if (usage.holds[i].ifindex == (int)if_nametoindex("nic0") && !usage.holds[i].other)
			found = usage.holds[i].reason;
	if (reason)
		assert_contains(found, reason);
	else
		assert_string_equal(found, "");
}

static int watch_set_up(void **state)
{
	bench_set_up(state);
	watch_fd = route_watch_start();
	assert_true(watch_fd >= 0);
	assert_default_routes(*state, 0);
	return 0;
}

static int watch_tear_down(void **state)
{
	route_watch_stop();
	return bench_tear_down(state);
}

static void add_addresses(void)
{
	shell("ip address add 192.0.2.2/25 dev nic0 && ip address add 192.0.2.130/25 dev nic1");
	shell("ip address add 2001:db8::2/64 dev nic0 nodad");
}

static void test_default_routes_are_found_in_every_form(void **state)
{
	shell("ip route add 10.0.0.0/8 dev nic0 && ip -6 route add unreachable default table 3");
	assert_default_routes(*state, 0);
	shell("ip -6 route add default via fe80::1 dev nic0 table 9");
	assert_default_routes(*state, 1);
	shell("ip -6 route flush table 9 && ip route add default nexthop dev nic0 nexthop dev nic1");
	assert_default_routes(*state, 2);
	shell("ip route del default && ip nexthop add id 1 dev nic0 && ip nexthop add id 2 dev nic1");
	shell("ip nexthop add id 3 group 1/2 && ip route add default nhid 3");
	assert_default_routes(*state, 2);
	shell("echo 0 >/proc/sys/net/ipv4/nexthop_compat_mode");
	assert_default_routes(*state, 2);
	shell("ip route replace default nhid 1");
	assert_default_routes(*state, 1);
	shell("ip nexthop replace id 1 dev lo && ip route add default table 4 nhid 1");
	assert_default_routes(*state, 0);
	shell("ip nexthop replace id 1 dev nic0");
	assert_default_routes(*state, 1);
}

static void test_a_default_route_counts_until_the_last_has_gone_in_whatever_way(void **state)
{
	static const char *const ends[] = {
		"ip route del default",
		"ip route replace unreachable default && ip route del default",
		"ip link set nic0 down && ip link set nic0 up",
		"ip address add 192.0.2.2/25 dev nic0 && ip address flush dev nic0",
	};

	for (size_t i = 0; i < ARRAY_SIZE(ends); i++) {
		shell("ip route add default dev nic0 table 7 && ip route add default dev nic0");
		shell("ip route del default table 7");
		assert_default_routes(*state, 1);
		shell("%s", ends[i]);
		assert_default_routes(*state, 0);
	}
}

static void test_a_link_that_is_down_still_has_its_dead_hops(void **state)
{
	shell("ip route add default nexthop dev nic0 nexthop dev nic1 && ip link set nic0 down");
	assert_default_routes(*state, 2);
	shell("ip link set nic1 netns pod");
	assert_default_routes(*state, 0);
}

static void test_leaving_a_bridge_is_not_leaving_the_host(void **state)
{
	shell("ip route add default dev nic0 && ip link add br0 type bridge");
	shell("ip link set nic0 master br0 && ip link set nic0 nomaster");
	assert_default_routes(*state, 1);
}

static void test_multipath_holds_a_link_unless_its_hop_can_go_and_return_alone(void **state)
{
	add_addresses();
	shell("ip route add 10.1.0.0/16 nexthop via 192.0.2.1 nexthop via 192.0.2.3");
	shell("ip route add 2001:db8:9::/48 nexthop via fe80::1 dev nic0 nexthop via fe80::1 dev nic1");
	assert_held(*state, NULL);
	shell("ip route add 10.2.0.0/16 table 7 proto bgp nexthop via 192.0.2.1 nexthop via 192.0.2.129");
	assert_held(*state, "route 10.2.0.0/16 table 7");
	shell("ip route replace 10.2.0.0/16 table 7 via 192.0.2.129");
	assert_held(*state, NULL);
	shell("ip link set nic0 down");
	assert_held(*state, "route 2001:db8:9::/48");
}

static void test_a_source_holds_its_link_only_for_routes_that_leave_by_another(void **state)
{
	add_addresses();
	shell("ip route add 10.1.0.0/16 via 192.0.2.1 src 192.0.2.2");
	shell("ip nexthop add id 1 dev nic0 proto zebra && ip nexthop add id 2 dev nic1 proto zebra");
	shell("ip route add 10.2.0.0/16 nhid 1 src 192.0.2.2 proto bgp");
	assert_held(*state, NULL);
	shell("ip route add 10.3.0.0/16 nhid 2 src 192.0.2.2 proto bgp");
	assert_held(*state, "route 10.3.0.0/16 needs its address 192.0.2.2");
	shell("ip nexthop del id 2");
	assert_held(*state, NULL);
	shell("ip route add 2001:db8:9::/48 dev nic1 src 2001:db8::2");
	assert_held(*state, "route 2001:db8:9::/48 needs its address 2001:db8::2");
	shell("ip address del 2001:db8::2/64 dev nic0 && ip address add 2001:db8::2/64 dev nic0");
	assert_held(*state, NULL);
}

static void test_link_local_addresses_are_not_use(void **state)
{
	CLEANUP(link_usage_clear) struct link_usage usage = { 0 };

	shell("ip address add 169.254.1.1/16 dev nic0 && ip address add 2001:db8::1/64 dev nic1");
	usage = read_usage(*state);
	assert_int_equal(usage.addressed_count, 1);
	assert_int_equal(usage.addressed[0], if_nametoindex("nic1"));
}

static void test_a_default_route_whose_event_was_lost_is_found(void **state)
{
	const int size = 1;

	assert_int_equal(setsockopt(watch_fd, SOL_SOCKET, SO_RCVBUF, &size, sizeof(size)), 0);
	shell("{ seq 50 | sed 's|.*|route add 10.&.0.0/16 dev nic1|'; echo route add default dev nic0; } | ip -batch -");
	assert_default_routes(*state, 1);
}

static void test_only_routes_that_bear_on_a_link_are_changes(void **state)
{
	(void)state;
	route_watch_drain();
	add_addresses();
	shell("ip route add 10.1.0.0/16 via 192.0.2.1 proto bgp && ip route add 10.2.0.0/16 dev nic1");
	assert_false(route_watch_drain());
	shell("ip route add default dev nic1");
	assert_true(route_watch_drain());
	shell("ip route del default");
	assert_true(route_watch_drain());
}

/* A dump through the pod's socket would find no route, and so lose the host's. */
static void test_an_attach_on_a_changing_host_needs_no_dump(void **state)
{
	CLEANUP(route_ties_clear) struct route_ties ties = { 0 };
	CLEANUP(ip_routes_clear) struct ip_routes own = { 0 };
	const int nic0 = (int)if_nametoindex("nic0"), nic1 = (int)if_nametoindex("nic1");
	struct bench *bench = *state;

	add_addresses();
	shell("ip route add default dev nic1 && ip route add 10.1.0.0/16 via 192.0.2.1");
	shell("seq 200 | sed 's|.*|route add 10.2.&.0/24 dev nic1|' | ip -batch -");
	shell("ip route del 10.2.7.0/24");
	shell("ip address add 203.0.113.9/32 dev nic1 && ip address del 203.0.113.9/32 dev nic1");

	assert_ok(bench, route_watch_read(bench->pod, true, &ties, &bench->error));
	assert_int_equal(ties.count, 1);
	assert_true(route_ties_have(&ties, nic1, TIE_DEFAULT));
	assert_ok(bench, host_link_routes_read(bench->pod, nic0, &(struct ip_addresses){ 0 }, &own,
					       &bench->error));
	assert_int_equal(own.count, 1);
	assert_string_equal(ip_route_text(&own.items[0]).text, "10.1.0.0/16 via 192.0.2.1");
}

static bool is_for_baseline(const struct ip_route *route)
{
	return ip_route_is_lasting(route) && !ip_route_looks_automatic(route);
}

/* Returns whether nic0's routes are known without a dump, and holds them against one. */
static bool knows_own_routes(struct bench *bench)
{
	CLEANUP(ip_routes_clear) struct ip_routes known = { 0 };
	CLEANUP(ip_routes_clear) struct ip_routes dumped = { 0 };
	const int ifindex = (int)if_nametoindex("nic0");

	if (!route_watch_own(ifindex, &known))
		return false;
	assert_ok(bench,
		  ip_routes_read(bench->host, ifindex, is_for_baseline, &dumped, &bench->error));
	assert_int_equal(known.count, dumped.count);
	for (size_t i = 0; i < known.count; i++) {
		assert_string_equal(ip_route_text(&known.items[i]).text,
				    ip_route_text(&dumped.items[i]).text);
		assert_true(ip_equal(&known.items[i].source, &dumped.items[i].source));
	}
	return true;
}

static void test_own_routes_are_known_exactly_or_not_at_all(void **state)
{
	static const struct {
		const char *command;
		bool known;
	} changes[] = {
		{ "ip route add 10.9.0.0/16 dev nic1 && ip route add 10.8.0.0/16 dev nic0 proto bgp",
		  true },
		{ "ip link set nic0 down", true },
		{ "ip route del 10.1.0.0/16", false },
		{ "ip route replace 10.1.0.0/16 dev nic1 proto bgp", false },
		{ "ip -4 address flush dev nic0", false },
		{ "ip address del 192.0.2.130/25 dev nic1", false },
		{ "ip route append 2001:db8:9::/48 via fe80::2 dev nic1 && ip link set nic0 down && ip link set nic0 up",
		  false },
		{ "ip route add local 10.7.0.0/16 dev nic0 && ip link set nic0 down", false },
		{ "seq 40 | sed 's|.*|route add 10.2.&.0/24 dev nic0|' | ip -batch -", false },
	};

	for (size_t i = 0; i < ARRAY_SIZE(changes); i++) {
		add_addresses();
		shell("ip route add 10.1.0.0/16 via 192.0.2.1 src 192.0.2.130");
		shell("ip route add 2001:db8:9::/48 via fe80::1 dev nic0");
		assert_true(knows_own_routes(*state));
		shell("%s", changes[i].command);
		assert_int_equal(knows_own_routes(*state), changes[i].known);
		shell("for n in nic0 nic1; do ip link set $n netns pod && ip -n pod link set $n netns %d && ip link set $n up || exit; done",
		      getpid());
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		BOTH_WAYS(test_default_routes_are_found_in_every_form),
		BOTH_WAYS(test_a_default_route_counts_until_the_last_has_gone_in_whatever_way),
		BOTH_WAYS(test_a_link_that_is_down_still_has_its_dead_hops),
		BOTH_WAYS(test_multipath_holds_a_link_unless_its_hop_can_go_and_return_alone),
		BOTH_WAYS(test_a_source_holds_its_link_only_for_routes_that_leave_by_another),
		BENCH_TEST(test_link_local_addresses_are_not_use),
		WATCH_TEST(test_leaving_a_bridge_is_not_leaving_the_host),
		WATCH_TEST(test_a_default_route_whose_event_was_lost_is_found),
		WATCH_TEST(test_only_routes_that_bear_on_a_link_are_changes),
		WATCH_TEST(test_an_attach_on_a_changing_host_needs_no_dump),
		WATCH_TEST(test_own_routes_are_known_exactly_or_not_at_all),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
