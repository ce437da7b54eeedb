/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/bpf/counters_tcx.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#define ATTACH_TCX_INGRESS 46
#define ATTACH_TCX_EGRESS 47
#define ATTACH_BEFORE (1U << 3)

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
