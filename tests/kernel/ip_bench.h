/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

/* For the addressing tests: a new host with two veth pairs, and an empty namespace "pod". */
#include "fresh_host.h"

#include <linux/netlink.h>
#include <net/if.h>

#include "base/error.h"
#include "kernel/netlink/netlink.h"
#include "kernel/ns/netns.h"

#define assert_ok(bench, call)                                  \
	do {                                                    \
		if ((call) != 0)                                \
			fail_msg("%s", (bench)->error.message); \
	} while (0)

#define BENCH_TEST(test) cmocka_unit_test_setup_teardown(test, bench_set_up, bench_tear_down)

struct bench {
	struct netlink *host;
	struct netlink *pod;
	struct netns netns;
	struct error error;
};

static inline int bench_set_up(void **state)
{
	struct bench *bench;

	assert_int_equal(fresh_host(state), 0);
	shell("ip link set lo up && ip netns add pod && ip -n pod link set lo up");
	shell("for i in 0 1; do ip link add nic$i up type veth peer name far$i && ip link set far$i up || exit; done");
	*state = bench = calloc(1, sizeof(*bench));
	assert_non_null(bench);
	assert_int_equal(netns_open("/run/netns/pod", &bench->netns), 0);
	assert_int_equal(netlink_open(-1, NETLINK_ROUTE, &bench->host), 0);
	assert_int_equal(netlink_open(bench->netns.fd, NETLINK_ROUTE, &bench->pod), 0);
	return 0;
}

static inline int bench_tear_down(void **state)
{
	struct bench *bench = *state;

	netlink_free(&bench->host);
	netlink_free(&bench->pod);
	netns_close(&bench->netns);
	free(bench);
	shell("ip netns del pod");
	return 0;
}

struct printed {
	char text[8192];
};

static inline struct printed output_of(const char *command)
{
	struct printed printed = { "" };
	FILE *stream = popen(command, "r");

	assert_non_null(stream);
	assert_true(fread(printed.text, 1, sizeof(printed.text) - 1, stream) <
		    sizeof(printed.text) - 1);
	assert_int_equal(pclose(stream), 0);
	return printed;
}

/* Repeats the command line until it succeeds. */
static inline void eventually(const char *command)
{
	shell("for i in $(seq 200); do %s && exit; sleep 0.05; done; exit 1", command);
}
