/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdint.h>

struct error;

/* The tcx calls, which libbpf 1.1 and the headers of Linux 6.1 lack. An ifindex is one of the
 * calling thread's namespace. */

#define TCX_PROGRAMS_MAX 64

enum tc_side {
	TC_SIDE_INGRESS,
	TC_SIDE_EGRESS,
	TC_SIDE_COUNT,
};

/* In the order in which they run. */
struct tcx_chain {
	uint32_t count;
	uint32_t program_ids[TCX_PROGRAMS_MAX];
	uint32_t link_ids[TCX_PROGRAMS_MAX]; /* 0: attached without a BPF link */
};

/* "ingress" or "egress". */
const char *tc_side_name(enum tc_side side);

/* -EOPNOTSUPP: the kernel has no tcx. */
int tcx_query(int ifindex, enum tc_side side, struct tcx_chain *ret);
/* Returns the descriptor of a new BPF link at the head of the chain. */
int tcx_link_first(int ifindex, enum tc_side side, int program_fd);
/* For a program without a BPF link. */
int tcx_detach(int ifindex, enum tc_side side, int program_fd);

/* The counters as tc filters. Each side has one fixed priority and handle, so a filter replaces
 * the one before it. An ifindex is one of the calling thread's namespace. */

/* The id of the program in our place if it uses the map, and else 0. */
uint32_t clsact_program(int ifindex, enum tc_side side, uint32_t map_id);
/* Adds the qdisc if need be. Ingress must come first. */
int clsact_attach(int ifindex, enum tc_side side, int program_fd, struct error *error);
int clsact_detach(int ifindex, enum tc_side side);
