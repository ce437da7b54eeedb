/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

/* What the tests of the counters and of the programs share: the veth pair "vf0" (10.0.0.1, fd00::1)
 * and "peer" (10.0.0.2, fd00::2, in the namespace "far"), on which nothing speaks unasked, and the
 * empty namespace "pod". */
#include "unit.h"

#include <bpf/bpf.h>
#include <dirent.h>
#include <fcntl.h>
#include <net/if.h>

#include "base/error.h"
#include "kernel/bpf/counters.h"
#include "kernel/bpf/counters_tc.h"
#include "kernel/ns/netns.h"

#define BPF_DIR "/sys/fs/bpf/test"
#define ID "0000:41:10.0"
#define DEV_INDEX 100
#define PEER_INDEX 200
#define HOST (-1)
#define DEV_MAC "02:00:00:00:00:01"
#define PEER_MAC "02:00:00:00:00:02"
#define REQUEST(id, netns_fd, ifindex) \
	(&(struct counters_request){ BPF_DIR, id, netns_fd, ifindex, false })
#define RIG_TEST(name) cmocka_unit_test_setup_teardown(name, rig_set_up, rig_tear_down)

struct rig {
	int far_fd;
	int pod_fd;
	struct error error;
};

/* `ip` is the command with its namespace. Fixed neighbours and no link-local address. */
static inline void rig_configure(const char *ip, const char *name, int host, const char *other_mac)
{
	shell("printf '%%s\\n' 'link set %s addrgenmode none' 'link set %s arp off multicast off up' "
	      "'addr add 10.0.0.%d/24 dev %s' 'addr add fd00::%d/64 dev %s nodad' "
	      "'neigh replace 10.0.0.%d lladdr %s dev %s' 'neigh replace fd00::%d lladdr %s dev %s' | %s -batch -",
	      name, name, host, name, host, name, 3 - host, other_mac, name, 3 - host, other_mac,
	      name, ip);
	/* The end that was up first sends nothing until a worker has seen its carrier. */
	if (host == 1)
		shell("timeout 60 sh -c 'until ip -n far link show peer | grep -q state.UP; do sleep 0.01; done'");
}

static inline void rig_add_pair(void)
{
	shell("ip link add name vf0 index %d address " DEV_MAC
	      " type veth peer name peer index %d address " PEER_MAC " netns far",
	      DEV_INDEX, PEER_INDEX);
	rig_configure("ip -n far", "peer", 2, DEV_MAC);
	rig_configure("ip", "vf0", 1, PEER_MAC);
}

static inline int rig_set_up(void **state)
{
	struct rig *rig = calloc(1, sizeof(*rig));

	assert_non_null(rig);
	*state = rig;
	shell("ip netns add far && ip netns add pod");
	rig->far_fd = open("/run/netns/far", O_RDONLY | O_CLOEXEC);
	rig->pod_fd = open("/run/netns/pod", O_RDONLY | O_CLOEXEC);
	rig_add_pair();
	assert_int_equal(counters_prepare(BPF_DIR, &rig->error), 0);
	return 0;
}

static inline int rig_tear_down(void **state)
{
	struct rig *rig = *state;

	close(rig->far_fd);
	close(rig->pod_fd);
	pointer_free(state);
	shell("ip -n far link del peer && ip netns del far && ip netns del pod && rm -r " BPF_DIR);
	return 0;
}

static inline int rig_need_sandbox(void **state)
{
	(void)state;
	if (getenv("VFPLUG_SANDBOX"))
		return 0;
	print_error("run this through tests/system/sandbox\n");
	return -1;
}

static inline void rig_need_tcx(void)
{
	struct tcx_chain chain;

	if (tcx_query(DEV_INDEX, TC_SIDE_INGRESS, &chain) == -EOPNOTSUPP) {
		print_message("this kernel has no tcx\n");
		skip();
	}
}

/* A program that only returns the verdict. */
static inline int rig_load(enum bpf_prog_type type, const char *name, int verdict)
{
	const struct bpf_insn code[] = {
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .imm = verdict },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	const int fd = bpf_prog_load(type, name, "Dual BSD/GPL", code, ARRAY_SIZE(code), NULL);

	assert_true(fd >= 0);
	return fd;
}

static inline struct tcx_chain rig_chain(int ifindex, enum tc_side side)
{
	struct tcx_chain chain = { 0 };

	assert_int_equal(tcx_query(ifindex, side, &chain), 0);
	return chain;
}

static inline size_t rig_descriptor_count(void)
{
	DIR *directory = opendir("/proc/self/fd");
	size_t count = 0;

	while (directory && readdir(directory))
		count++;
	if (directory)
		closedir(directory);
	return count;
}
