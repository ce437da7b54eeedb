/* SPDX-License-Identifier: Apache-2.0 */
#include "ip_bench.h"

#include "base/buffer.h"
#include "base/json.h"
#include "kernel/ip/host_addressing.h"
#include "kernel/ip/host_baseline.h"

#define SAVED CLEANUP(host_addressing_free) struct host_addressing

static int index_of(const char *name)
{
	return (int)if_nametoindex(name);
}

/* Goes through the stored form, as a lease does. */
static struct host_addressing *save(struct bench *bench, const char *name)
{
	CLEANUP(json_free) struct json *json = json_new_object(), *parsed = NULL;
	CLEANUP(buffer_clear) struct buffer text = { 0 };
	struct host_addressing *stored = NULL;
	SAVED *read = NULL;

	assert_ok(bench, host_addressing_read(bench->host, index_of(name), &read, &bench->error));
	host_addressing_to_json(read, json);
	assert_int_equal(json_format(json, false, &text), 0);
	assert_int_equal(json_parse(text.data, text.length, &parsed, NULL), 0);
	assert_int_equal(host_addressing_from_json(parsed, &stored), 0);
	return stored;
}

static void move_to_pod(const char *name)
{
	shell("ip link set %s netns pod", name);
}

/* Another link has its ifindex by then. */
static void take_back(const char *name)
{
	shell("ip link add squat%s index $(ip -n pod -o link show %s | cut -d: -f1) type bridge",
	      name, name);
	shell("ip -n pod link set %s netns %d && ip link set %s up", name, getpid(), name);
}

static int verify(struct bench *bench, const char *name, const struct host_addressing *saved)
{
	return host_addressing_verify(bench->host, index_of(name), saved, &bench->error);
}

static void restore(struct bench *bench, const char *name, const struct host_addressing *saved)
{
	assert_ok(bench,
		  host_addressing_restore(bench->host, index_of(name), saved, &bench->error));
	assert_ok(bench, verify(bench, name, saved));
}

/* Without what the kernel makes for itself, and without state. */
static struct printed snapshot(void)
{
	return output_of(
		"{ ip -o address show nic0 | cut -d: -f2-; ip route show table all | grep -v 'table local' | sort; } |"
		"grep -v 'inet6 fe80::[0-9a-f]*:\\|^fe80::/64' | sed 's/ linkdown//; s/ tentative//; s/[0-9]*sec/Nsec/g'");
}

static void configure_everything(void)
{
	static const char *const commands[] = {
		"address add 192.0.2.9/24 brd + dev nic0 metric 7",
		"address add 192.0.2.3/24 dev nic0 label nic0:web",
		"address add 10.1.0.1 peer 10.1.0.2/32 dev nic0",
		"address add 10.2.0.1/24 dev nic0 noprefixroute valid_lft 900 preferred_lft 800",
		"address add 169.254.3.3/16 dev nic0 scope link",
		"address add 2001:db8::1/64 dev nic0 nodad",
		"address add 2001:db8::2/64 dev nic0 preferred_lft 0",
		"address add 2001:db8:1::1/64 dev nic0 noprefixroute valid_lft 900 preferred_lft 800",
		"address add 2001:db8:2::1 peer 2001:db8:2::2 dev nic0",
		"address add fe80::1/64 dev nic0",
		"route add 10.2.0.0/24 dev nic0 proto kernel src 10.2.0.1 metric 100",
		"route add 203.0.113.1 dev nic0",
		"route add 10.3.0.0/16 via 203.0.113.1 proto static metric 5 src 192.0.2.3",
		"route add 10.4.0.0/16 via 198.51.100.1 dev nic0 onlink mtu lock 1300 initcwnd 20 congctl reno",
		"route add 10.5.0.0/16 via inet6 fe80::9 dev nic0 table 70000",
		"route add 10.6.0.0/16 tos 0x10 via 192.0.2.1 table 5",
		"route add 10.7.0.0/16 nexthop via 192.0.2.1 weight 3 nexthop via 192.0.2.2",
		"route add local 10.8.0.0/16 dev nic0 table 5",
		"route add 2001:db8:1::/64 dev nic0 proto kernel metric 100",
		"route add 2001:db8:5::/48 via 2001:db8:1::9 pref high mtu 1400 expires 900",
		"route add 2001:db8:6::/48 nexthop via fe80::7 dev nic0 weight 2 nexthop via fe80::8 dev nic0",
	};

	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		shell("ip %s", commands[i]);
}

static void test_everything_returns_under_a_new_ifindex_without_carrier(void **state)
{
	struct bench *bench = *state;
	const int ifindex = index_of("nic0");
	SAVED *saved = NULL;
	struct printed before;

	configure_everything();
	before = snapshot();
	saved = save(bench, "nic0");
	move_to_pod("nic0");
	shell("ip link set far0 down");
	take_back("nic0");
	assert_int_not_equal(index_of("nic0"), ifindex);
	assert_int_equal(verify(bench, "nic0", saved), -EUCLEAN);
	assert_contains(bench->error.message, "169.254.3.3/16");

	for (int round = 0; round < 2; round++) {
		restore(bench, "nic0", saved);
		assert_string_equal(snapshot().text, before.text);
	}
	shell("ip route del 10.6.0.0/16 tos 0x10 table 5");
	assert_int_equal(verify(bench, "nic0", saved), -EUCLEAN);
	assert_contains(bench->error.message, "10.6.0.0/16 via 192.0.2.1 table 5");
}

static void test_a_link_that_never_left_gets_back_what_was_withdrawn(void **state)
{
	struct bench *bench = *state;
	SAVED *saved = NULL;
	struct printed before;

	configure_everything();
	before = snapshot();
	saved = save(bench, "nic0");
	host_addressing_withdraw(bench->host, index_of("nic0"), saved);
	assert_string_equal(output_of("ip -4 address show nic0").text, "");
	restore(bench, "nic0", saved);
	assert_string_equal(snapshot().text, before.text);
}

static void test_an_ipv6_source_needs_neither_carrier_nor_ipv6_by_default(void **state)
{
	struct bench *bench = *state;
	SAVED *saved = NULL;
	struct printed before;

	shell("ip address add 2001:db8::1/64 dev nic0 nodad && ip address change 2001:db8::1/64 dev nic0");
	shell("ip route add 2001:db8:5::/48 via 2001:db8::9 src 2001:db8::1");
	before = snapshot();
	saved = save(bench, "nic0");
	move_to_pod("nic0");
	shell("ip link set far0 down && echo 1 >/proc/sys/net/ipv6/conf/default/disable_ipv6");
	take_back("nic0");
	restore(bench, "nic0", saved);
	assert_string_equal(snapshot().text, before.text);
}

static void test_what_the_kernel_or_a_routing_daemon_makes_is_left_out(void **state)
{
	SAVED *saved = NULL;

	shell("ip address add 192.0.2.9/24 dev nic0 && ip address add 2001:db8::1/64 dev nic0");
	shell("seq 0 19999 | awk '{ print \"route add 10.\" int($1 / 256) \".\" $1 %% 256 \".0/24 via 192.0.2.1 proto bgp\" }' | ip -batch -");
	shell("ip route add default via fe80::1 dev nic0 proto ra && ip route add 172.16.0.0/16 dev nic1");
	eventually("ip address show nic0 | grep -q fe80::");
	saved = save(*state, "nic0");
	assert_int_equal(saved->addresses.count, 2);
	assert_int_equal(saved->routes.count, 0);
}

static void test_an_expired_lease_takes_its_routes_with_it(void **state)
{
	SAVED *saved = NULL;

	shell("ip address add 192.0.2.9/24 dev nic0 valid_lft 900 preferred_lft 900");
	shell("ip route add 10.3.0.0/16 via 192.0.2.1 && ip route add 10.4.0.0/16 dev nic0 src 192.0.2.9");
	saved = save(*state, "nic0");
	saved->addresses.items[0].valid_until_sec = 1;
	move_to_pod("nic0");
	take_back("nic0");
	restore(*state, "nic0", saved);
	assert_string_equal(output_of("ip -4 address show nic0; ip -4 route").text, "");
}

static void test_a_multipath_route_survives_lending_both_its_links(void **state)
{
	SAVED *first = NULL;
	SAVED *second = NULL;

	shell("ip address add 192.0.2.9/24 dev nic0 && ip address add 198.51.100.9/24 dev nic1");
	shell("ip route add 10.0.0.0/8 nexthop via 192.0.2.1 nexthop via 198.51.100.1");
	shell("ip route add 2001:db8::/32 nexthop via fe80::1 dev nic0 nexthop via fe80::2 dev nic1 weight 4");
	first = save(*state, "nic0");
	second = save(*state, "nic1");
	move_to_pod("nic0");
	move_to_pod("nic1");
	shell("ip -n pod link set nic0 netns %d && ip link set nic0 up", getpid());
	restore(*state, "nic0", first);
	assert_contains(output_of("ip route get 10.0.0.1").text, "via 192.0.2.1");

	take_back("nic1");
	restore(*state, "nic1", second);
	assert_contains(output_of("ip route get fibmatch 10.0.0.1").text,
			"nexthop via 198.51.100.1");
	assert_contains(output_of("ip -6 route").text, "nexthop via fe80::2 dev nic1 weight 4");
}

static void test_a_failure_does_not_stop_the_rest(void **state)
{
	struct bench *bench = *state;
	SAVED *saved = NULL;

	shell("ip address add 2001:db8::1/64 dev nic0 && ip route add 10.3.0.0/16 dev nic0");
	saved = save(bench, "nic0");
	move_to_pod("nic0");
	take_back("nic0");
	shell("ip link set nic0 mtu 1000");
	assert_true(host_addressing_restore(bench->host, index_of("nic0"), saved, &bench->error) <
		    0);
	assert_contains(bench->error.message, "2001:db8::1/64");
	assert_contains(output_of("ip route").text, "10.3.0.0/16");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		BENCH_TEST(test_everything_returns_under_a_new_ifindex_without_carrier),
		BENCH_TEST(test_a_link_that_never_left_gets_back_what_was_withdrawn),
		BENCH_TEST(test_an_ipv6_source_needs_neither_carrier_nor_ipv6_by_default),
		BENCH_TEST(test_what_the_kernel_or_a_routing_daemon_makes_is_left_out),
		BENCH_TEST(test_an_expired_lease_takes_its_routes_with_it),
		BENCH_TEST(test_a_multipath_route_survives_lending_both_its_links),
		BENCH_TEST(test_a_failure_does_not_stop_the_rest),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
