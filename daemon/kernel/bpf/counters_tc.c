/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/bpf/counters_tc.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/error.h"

#define ATTACH_TCX_INGRESS 46
#define ATTACH_TCX_EGRESS 47
#define ATTACH_BEFORE (1U << 3)

#define FILTER_PRIORITY 1
#define FILTER_HANDLE 0x76660000U /* plus the side */

#define HOOK(name, link, side)                            \
	LIBBPF_OPTS(bpf_tc_hook, name, .ifindex = (link), \
		    .attach_point = (side) == TC_SIDE_INGRESS ? BPF_TC_INGRESS : BPF_TC_EGRESS)
#define FILTER(name, side)                                               \
	LIBBPF_OPTS(bpf_tc_opts, name, .handle = FILTER_HANDLE + (side), \
		    .priority = FILTER_PRIORITY)

uint32_t clsact_program(int ifindex, enum tc_side side, uint32_t map_id)
{
	CLEANUP(fd_close) int fd = -1;
	uint32_t used_ids[4] = { 0 };
	struct bpf_prog_info info = { .nr_map_ids = ARRAY_SIZE(used_ids),
				      .map_ids = (uintptr_t)used_ids };
	uint32_t size = sizeof(info);
	HOOK(hook, ifindex, side);
	FILTER(filter, side);

	if (bpf_tc_query(&hook, &filter) < 0)
		return 0;
	fd = bpf_prog_get_fd_by_id(filter.prog_id);
	if (fd < 0 || bpf_obj_get_info_by_fd(fd, &info, &size) < 0)
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(used_ids); i++)
		if (used_ids[i] == map_id)
			return filter.prog_id;
	return 0;
}

/* The older ingress qdisc takes the place of clsact, and files egress filters under ingress. */
static bool has_one_side_only(int ifindex)
{
	HOOK(hook, ifindex, TC_SIDE_EGRESS);
	FILTER(filter, TC_SIDE_INGRESS);

	return bpf_tc_query(&hook, &filter) == 0;
}

int clsact_attach(int ifindex, enum tc_side side, int program_fd, struct error *error)
{
	HOOK(hook, ifindex, side);
	FILTER(filter, side);
	int r = bpf_tc_hook_create(&hook);

	if (r < 0 && r != -EEXIST)
		return error_errno(error, r, "cannot add a clsact qdisc for the counters");
	if (side == TC_SIDE_EGRESS && has_one_side_only(ifindex))
		return error_set(error, -EBUSY,
				 "cannot count: the link has an ingress qdisc in place of clsact");
	filter.prog_fd = program_fd;
	filter.flags = BPF_TC_F_REPLACE;
	r = bpf_tc_attach(&hook, &filter);
	if (r < 0)
		return error_errno(error, r, "cannot add the %s counter as a tc filter",
				   tc_side_name(side));
	return 0;
}

int clsact_detach(int ifindex, enum tc_side side)
{
	HOOK(hook, ifindex, side);
	FILTER(filter, side);

	return bpf_tc_detach(&hook, &filter);
}

/* BPF_PROG_QUERY's part of union bpf_attr, as of Linux 6.6. */
struct query {
	uint32_t ifindex;
	uint32_t attach_type;
	uint32_t query_flags;
	uint32_t attach_flags;
	uint64_t program_ids;
	uint32_t count;
	uint32_t padding;
	uint64_t program_flags;
	uint64_t link_ids;
	uint64_t link_flags;
	uint64_t revision;
};

_Static_assert(sizeof(struct query) == 64, "the kernel writes up to the revision");

static enum bpf_attach_type attach_type(enum tc_side side)
{
	return side == TC_SIDE_INGRESS ? ATTACH_TCX_INGRESS : ATTACH_TCX_EGRESS;
}

const char *tc_side_name(enum tc_side side)
{
	return side == TC_SIDE_INGRESS ? "ingress" : "egress";
}

int tcx_query(int ifindex, enum tc_side side, struct tcx_chain *ret)
{
	struct tcx_chain chain = { 0 };
	struct query query = {
		.ifindex = ifindex,
		.attach_type = attach_type(side),
		.program_ids = (uintptr_t)chain.program_ids,
		.link_ids = (uintptr_t)chain.link_ids,
		.count = TCX_PROGRAMS_MAX,
	};

	if (syscall(SYS_bpf, BPF_PROG_QUERY, &query, sizeof(query)) < 0)
		return errno == EINVAL ? -EOPNOTSUPP : -errno;
	if (query.count > TCX_PROGRAMS_MAX)
		return -ENOSPC;
	chain.count = query.count;
	*ret = chain;
	return 0;
}

int tcx_link_first(int ifindex, enum tc_side side, int program_fd)
{
	LIBBPF_OPTS(bpf_link_create_opts, options, .flags = ATTACH_BEFORE);

	return bpf_link_create(program_fd, ifindex, attach_type(side), &options);
}

int tcx_detach(int ifindex, enum tc_side side, int program_fd)
{
	return bpf_prog_detach2(program_fd, ifindex, attach_type(side));
}
