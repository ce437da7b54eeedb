/* SPDX-License-Identifier: Apache-2.0 */
#include "ip_bench.h"

#include "base/array.h"
#include "base/text.h"
#include "kernel/ip/pod_addressing.h"
#include "kernel/ip/pod_routing.h"
#include "kernel/link/link.h"
#include "model/settings.h"

#define ADDRESSING CLEANUP(addressing_clear) struct addressing

static void with_address(struct addressing *addressing, const char *prefix, const char *gateway)
{
	struct address *address = ARRAY_ADD(addressing->addresses, addressing->address_count);

	assert_int_equal(prefix_parse(prefix, &address->prefix), 0);
	assert_true(!gateway || ip_parse(gateway, &address->gateway) == 0);
}

static void with_route(struct addressing *addressing, const char *to, const char *via)
{
	struct route *route = ARRAY_ADD(addressing->routes, addressing->route_count);

	assert_int_equal(prefix_parse(to, &route->to), 0);
	assert_true(!via || ip_parse(via, &route->via) == 0);
}

static int move_in(struct bench *bench, const char *name, const char *pod_name)
{
	CLEANUP(link_clear) struct link link = { 0 };

	shell("ip link set %s netns pod name %s && ip -n pod link set %s up", name, pod_name,
	      pod_name);
	assert_ok(bench, link_get_by_name(bench->pod, pod_name, &link, &bench->error));
	return link.ifindex;
}

static void apply_twice(struct bench *bench, int ifindex, const struct addressing *addressing,
			uint32_t position, bool source_routing)
{
	struct settings settings = { .source_routing = source_routing };
	const struct pod_routing routing = { bench->pod, ifindex, position, &settings, addressing };
	const char *const show =
		"ip -n pod route show table all | grep -v 'table local\\|^fe80' | sed 's/ linkdown//'; ip -n pod rule; ip -n pod -6 rule";
	struct printed printed[2];

	TEXT_FORMAT(settings.name, "net%u", position + 1);
	for (size_t i = 0; i < ARRAY_SIZE(printed); i++) {
		assert_ok(bench, pod_addresses_add(bench->pod, ifindex, addressing, &bench->error));
		assert_ok(bench, pod_routes_add(&routing, &bench->error));
		assert_ok(bench, pod_rules_add(&routing, &bench->error));
		printed[i] = output_of(show);
	}
	assert_string_equal(printed[0].text, printed[1].text);
}

static void test_addresses_are_usable_at_once_even_with_ipv6_off(void **state)
{
	struct bench *bench = *state;
	ADDRESSING addressing = { 0 };
	int ifindex;

	shell("ip netns exec pod sh -c 'echo 1 >/proc/sys/net/ipv6/conf/default/disable_ipv6'");
	shell("ip link set far0 down");
	ifindex = move_in(bench, "nic0", "net1.5");
	with_address(&addressing, "192.0.2.5/24", NULL);
	with_address(&addressing, "192.0.2.6/24", NULL);
	with_address(&addressing, "2001:db8::5/64", NULL);
	apply_twice(bench, ifindex, &addressing, 0, false);
	assert_contains(output_of("ip -n pod address").text, "192.0.2.5/24 brd 192.0.2.255");
	assert_contains(output_of("ip -n pod route get 2001:db8::5").text, "local 2001:db8::5");

	shell("ip -n pod address add 10.0.0.1 peer 10.0.0.2 dev net1.5 label net1.5:x");
	for (int round = 0; round < 2; round++)
		assert_ok(bench, pod_addresses_flush(bench->pod, ifindex, &bench->error));
	assert_string_equal(output_of("ip -n pod -o address show net1.5").text, "");
	assert_contains(output_of("ip -n pod address").text, "127.0.0.1");
}

static void rail(struct addressing *addressing, const char *ipv4, const char *ipv6)
{
	with_address(addressing, ipv4, "192.0.2.1");
	with_address(addressing, ipv6, "2001:db8::1");
}

static void test_equal_routes_go_behind_those_that_are_there(void **state)
{
	ADDRESSING first = { 0 };
	ADDRESSING second = { 0 };

	rail(&first, "192.0.2.5/24", "2001:db8::5/64");
	with_route(&first, "0.0.0.0/0", NULL);
	with_route(&first, "::/0", NULL);
	with_route(&first, "2001:db8:7::/48", NULL);
	rail(&second, "192.0.2.6/24", "2001:db8::6/64");
	with_route(&second, "0.0.0.0/0", NULL);
	with_route(&second, "::/0", NULL);
	with_route(&second, "2001:db8:7::/48", NULL);
	move_in(*state, "far1", "eth0");
	shell("ip -n pod route add default via 10.0.0.1 dev eth0 onlink");
	shell("ip -n pod route add default via fe80::1 dev eth0");
	apply_twice(*state, move_in(*state, "nic0", "net1"), &first, 0, false);
	apply_twice(*state, move_in(*state, "nic1", "net2"), &second, 1, false);

	assert_contains(output_of("ip -n pod route get 203.0.113.1").text, "dev eth0");
	assert_contains(output_of("ip -n pod route").text, "default via 192.0.2.1 dev net2");
	assert_contains(output_of("ip -n pod -6 route").text, "via fe80::1 dev eth0 metric 1024");
	assert_contains(output_of("ip -n pod -6 route").text, "2001:db8::1 dev net2 metric 3073");
	assert_contains(output_of("ip -n pod -6 route").text,
			"7::/48 via 2001:db8::1 dev net2 metric 1025");
}

static void test_gateways_come_from_the_same_family_or_the_link(void **state)
{
	ADDRESSING addressing = { 0 };
	struct printed routes;

	with_address(&addressing, "2001:db8::5/64", NULL);
	with_address(&addressing, "192.0.2.5/32", "192.0.2.1");
	with_route(&addressing, "10.1.2.3/16", NULL);
	with_route(&addressing, "10.2.0.0/16", "198.51.100.1");
	with_route(&addressing, "198.51.100.0/24", "0.0.0.0");
	with_route(&addressing, "2001:db8:7::/48", NULL);
	addressing.routes[3].metric = 9;
	apply_twice(*state, move_in(*state, "nic0", "net1"), &addressing, 0, false);
	routes = output_of("ip -n pod route show table all");
	assert_contains(routes.text, "10.1.0.0/16 via 192.0.2.1 dev net1 onlink");
	assert_contains(routes.text, "10.2.0.0/16 via 198.51.100.1 dev net1");
	assert_contains(routes.text, "2001:db8:7::/48 dev net1 metric 9");
}

static void test_a_refused_route_is_named(void **state)
{
	struct bench *bench = *state;
	const int ifindex = move_in(bench, "nic0", "net1");
	ADDRESSING addressing = { 0 };
	const struct pod_routing routing = { bench->pod, ifindex, 0,
					     &(struct settings){ .name = "net1" }, &addressing };

	shell("ip -n pod link set net1 down");
	with_route(&addressing, "10.0.0.0/8", "203.0.113.1");
	assert_true(pod_routes_add(&routing, &bench->error) < 0);
	assert_contains(bench->error.message, "10.0.0.0/8 via 203.0.113.1");
	assert_int_equal(ip_parse("fe80::1", &addressing.routes[0].via), 0);
	assert_int_equal(pod_routes_add(&routing, &bench->error), -EINVAL);
	assert_contains(bench->error.message, "10.0.0.0/8 via fe80::1 mixes");
}

static void test_source_routing_gives_each_rail_its_own_way(void **state)
{
	struct bench *bench = *state;
	ADDRESSING first = { 0 };
	ADDRESSING second = { 0 };
	const struct settings settings = { .source_routing = true };
	const struct pod_routing routing = { .netlink = bench->pod,
					     .position = 1,
					     .settings = &settings };

	rail(&first, "192.0.2.5/24", "2001:db8::5/64");
	rail(&second, "192.0.2.6/24", "2001:db8::6/64");
	apply_twice(bench, move_in(bench, "nic0", "net1"), &first, 0, true);
	apply_twice(bench, move_in(bench, "nic1", "net2"), &second, 1, true);
	shell("ip -n pod route get 192.0.2.9 from 192.0.2.5 | grep -q 'dev net1'");
	shell("ip -n pod route get 192.0.2.9 from 192.0.2.6 | grep -q 'dev net2'");
	shell("ip -n pod route get 10.0.0.1 from 192.0.2.6 | grep -q 'via 192.0.2.1 dev net2'");
	shell("ip -n pod route get 2001:db8::9 from 2001:db8::6 | grep -q 'dev net2'");
	shell("ip -n pod route get 2001:db8:9::9 from 2001:db8::6 | grep -q 'db8::1 dev net2'");

	for (int round = 0; round < 2; round++)
		assert_ok(bench, pod_rules_remove(&routing, &bench->error));
	assert_string_equal(
		output_of("{ ip -n pod rule; ip -n pod -6 rule; } | grep 'lookup 1'").text,
		"1000:\tfrom 192.0.2.5 lookup 1000\n1200:\tfrom all oif net1 lookup 1000\n"
		"1000:\tfrom 2001:db8::5 lookup 1000\n1200:\tfrom all oif net1 lookup 1000\n");
}

static int set_sysctl(struct bench *bench, const char *key, const char *value)
{
	CLEANUP(settings_clear) struct settings settings = { .name = "net1.5" };

	assert_int_equal(labels_set(&settings.sysctls, key, value), 0);
	return pod_sysctls_apply(bench->pod, &settings, &bench->error);
}

static void test_sysctls_reach_only_the_link_in_the_pod(void **state)
{
	struct bench *bench = *state;

	move_in(bench, "nic0", "net1.5");
	assert_ok(bench, set_sysctl(bench, "ipv4/conf/arp_ignore", "2"));
	assert_ok(bench, set_sysctl(bench, "ipv6/neigh/gc_stale_time", "77"));
	shell("ip netns exec pod grep -qx 2 /proc/sys/net/ipv4/conf/net1.5/arp_ignore");
	shell("ip netns exec pod grep -qx 77 /proc/sys/net/ipv6/neigh/net1.5/gc_stale_time");
	assert_int_equal(set_sysctl(bench, "ipv4/conf/nonsense", "1"), -ENOENT);
	assert_contains(bench->error.message, "net/ipv4/conf/net1.5/nonsense");
	assert_int_equal(set_sysctl(bench, "ipv4/conf/arp_ignore", "many"), -EINVAL);
	assert_int_equal(set_sysctl(bench, "ipv4/conf/../all/arp_ignore", "1"), -EINVAL);
	assert_int_equal(set_sysctl(bench, "ipv4/ip_forward", "1"), -EINVAL);
}

static void test_announcing_corrects_a_peer_once_there_is_carrier(void **state)
{
	struct bench *bench = *state;
	ADDRESSING addressing = { 0 };
	int ifindex;

	shell("ip link set far0 down && ip link set nic0 address 02:00:00:00:00:05");
	ifindex = move_in(bench, "nic0", "net1");
	rail(&addressing, "192.0.2.5/24", "2001:db8::5/64");
	apply_twice(bench, ifindex, &addressing, 0, false);
	assert_int_equal(pod_announce(bench->pod, ifindex, &addressing, &bench->error), -ENOLINK);

	shell("ip link set far0 up && ip address add 192.0.2.1/24 dev far0");
	eventually("ip -n pod link show net1 | grep -q 'state UP'");
	eventually("ip address show far0 | grep -q fe80::");
	shell("for a in 192.0.2.5 2001:db8::5; do ip neigh add $a dev far0 lladdr 02:00:00:00:00:99 nud stale; done");
	assert_ok(bench, pod_announce(bench->pod, ifindex, &addressing, &bench->error));
	eventually("ip neigh show 192.0.2.5 | grep -q 02:00:00:00:00:05");
	eventually("ip neigh show 2001:db8::5 | grep -q 02:00:00:00:00:05");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		BENCH_TEST(test_addresses_are_usable_at_once_even_with_ipv6_off),
		BENCH_TEST(test_equal_routes_go_behind_those_that_are_there),
		BENCH_TEST(test_gateways_come_from_the_same_family_or_the_link),
		BENCH_TEST(test_a_refused_route_is_named),
		BENCH_TEST(test_source_routing_gives_each_rail_its_own_way),
		BENCH_TEST(test_sysctls_reach_only_the_link_in_the_pod),
		BENCH_TEST(test_announcing_corrects_a_peer_once_there_is_carrier),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
