/* SPDX-License-Identifier: Apache-2.0 */
#include <fcntl.h>
#include <linux/netlink.h>

#include "base/error.h"
#include "fresh_host.h"
#include "kernel/bpf/uppers_probe.h"
#include "kernel/link/uppers.h"
#include "kernel/netlink/netlink.h"

/* The ifindex of both the pod's link and the host's, so that a mix-up would show. */
#define LINK 50

struct scene {
	int host_fd;
	int pod_fd;
	struct netlink *pod;
};

static int setup(void **state)
{
	struct scene *scene;

	if (fresh_host(state) < 0 || !(scene = calloc(1, sizeof(*scene))))
		return -1;
	*state = scene;
	shell("ip netns add pod && ip netns add nested");
	shell("ip link add host0 index %d type veth peer name eth0 netns pod", LINK);
	shell("ip -n pod link add net1 index %d type veth peer name other", LINK);
	scene->host_fd = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);
	scene->pod_fd = open("/run/netns/pod", O_RDONLY | O_CLOEXEC);
	return netlink_open(scene->pod_fd, NETLINK_ROUTE, &scene->pod);
}

static int teardown(void **state)
{
	struct scene *scene = *state;

	netlink_free(&scene->pod);
	fd_close(&scene->host_fd);
	fd_close(&scene->pod_fd);
	free(scene);
	return 0;
}

static size_t count_uppers(const struct scene *scene, int skip_fd)
{
	CLEANUP(uppers_clear) struct uppers uppers = { 0 };
	struct error error;

	if (uppers_list(scene->pod, skip_fd, &uppers, &error) < 0)
		fail_msg("%s", error.message);
	return uppers.count;
}

static void remove_uppers(const struct scene *scene, int skip_fd)
{
	struct error error;

	if (uppers_remove(scene->pod, skip_fd, LINK, &error) < 0)
		fail_msg("%s", error.message);
}

static void assert_link(const char *netns, const char *name, bool exists)
{
	shell("%s ip -n %s -br link | grep -q '^%s[@ ]'", exists ? "" : "!", netns, name);
}

static void test_veth_peers_are_not_uppers(void **state)
{
	assert_int_equal(count_uppers(*state, -1), 0);
	shell("ip -n pod link set other netns nested");
	assert_int_equal(count_uppers(*state, -1), 0);
	remove_uppers(*state, -1);
	assert_link("nested", "other", true);
}

static void test_upper_is_described_here_and_in_a_peer(void **state)
{
	const struct scene *scene = *state;
	CLEANUP(uppers_clear) struct uppers uppers = { 0 };

	shell("ip -n pod netns set nested 7 && ip -n pod link add here index 60 link net1 type macvlan");
	shell("ip -n pod link add away link net1 type macvlan && ip -n pod link set away netns nested");
	assert_int_equal(uppers_list(scene->pod, -1, &uppers, NULL), 0);
	assert_int_equal(uppers.count, 2);
	assert_string_equal(uppers.items[0].name, "here");
	assert_string_equal(uppers.items[0].kind, "macvlan");
	assert_int_equal(uppers.items[0].ifindex, 60);
	assert_true(uppers.items[0].nsid == -1);
	assert_string_equal(uppers.items[1].name, "away");
	assert_int_equal(uppers.items[1].lower, LINK);
	assert_int_equal(uppers.items[1].nsid, 7);
	/* By now the namespace is among its own peers. */
	assert_int_equal(count_uppers(scene, -1), 2);
}

static void test_remove_reaches_a_nested_namespace(void **state)
{
	shell("ip -n pod link add here link net1 type macvlan");
	shell("ip -n pod link add away link net1 type macvlan && ip -n pod link set away netns nested");
	remove_uppers(*state, ((struct scene *)*state)->host_fd);
	assert_link("pod", "here", false);
	assert_link("nested", "away", false);
	assert_link("pod", "net1", true);
	remove_uppers(*state, -1);
}

static void test_remove_spares_what_sits_on_other_links(void **state)
{
	shell("ip -n pod link add beside link other type macvlan");
	shell("ip link add leased link host0 type macvlan && ip link set leased netns pod");
	shell("ip link add third link host0 type macvlan && ip link set third netns nested");
	shell("ip link add hosts link host0 type macvlan");
	shell("ip -n nested link add v3 index %d type veth && ip -n nested link add own link v3 type macvlan",
	      LINK);
	shell("ip -n pod link add away link net1 type macvlan && ip -n pod link set away netns nested");

	remove_uppers(*state, -1);
	assert_link("nested", "away", false);
	assert_link("pod", "beside", true);
	assert_link("pod", "leased", true);
	assert_link("nested", "third", true);
	assert_link("nested", "own", true);
	shell("ip link show hosts > /dev/null");
}

static void test_skipped_namespace_is_not_looked_at(void **state)
{
	CLEANUP(fd_close) int nested_fd = open("/run/netns/nested", O_RDONLY | O_CLOEXEC);

	shell("ip -n pod link add away link net1 type macvlan && ip -n pod link set away netns nested");
	assert_int_equal(count_uppers(*state, nested_fd), 0);
	remove_uppers(*state, nested_fd);
	assert_link("nested", "away", true);
}

static void test_peers_may_vanish_meanwhile(void **state)
{
	FILE *churn = popen(
		"for i in $(seq 40); do ip netns add t && ip -n pod netns set t auto && ip netns del t || exit; done",
		"re");
	char byte;

	assert_non_null(churn);
	assert_int_equal(fcntl(fileno(churn), F_SETFL, O_NONBLOCK), 0);
	do
		assert_int_equal(count_uppers(*state, -1), 0);
	while (read(fileno(churn), &byte, 1) != 0);
	assert_int_equal(pclose(churn), 0);
}

static void test_probe_sees_an_upper_in_any_namespace(void **state)
{
	const struct scene *scene = *state;

	assert_true(uppers_may_exist(scene->pod_fd, LINK));
	/* The second finds it pinned. */
	for (int load = 0; load < 2; load++) {
		assert_int_equal(uppers_probe_load("/sys/fs/bpf"), 0);
		assert_false(uppers_may_exist(scene->pod_fd, LINK));
		shell("ip -n pod link add link net1 name mv netns nested type macvlan");
		assert_true(uppers_may_exist(scene->pod_fd, LINK));
		assert_false(uppers_may_exist(-1, LINK));
		shell("ip -n nested link delete mv");
		assert_true(uppers_may_exist(-1, LINK + 1));
		uppers_probe_close();
	}
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, setup, teardown)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(test_veth_peers_are_not_uppers),
		TEST(test_upper_is_described_here_and_in_a_peer),
		TEST(test_remove_reaches_a_nested_namespace),
		TEST(test_remove_spares_what_sits_on_other_links),
		TEST(test_skipped_namespace_is_not_looked_at),
		TEST(test_peers_may_vanish_meanwhile),
		TEST(test_probe_sees_an_upper_in_any_namespace),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
