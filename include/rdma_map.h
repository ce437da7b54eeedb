/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Copyright (c) The vfplug authors */
#pragma once

#include <linux/types.h>

/* Pinned maps outlive an upgrade, and a map is taken to have its layout if it has its sizes. */

#define RDMA_ACCOUNTS_MAX 16384
#define RDMA_NO_NAMESPACE 0
#define RDMA_NO_DEVICE 0xffffffffU

/* Only what has an account is counted. A namespace's use of a device has both parts, the events of
 * a device itself have no namespace, and a namespace's connections have no device. */
struct rdma_account {
	__u64 netns_cookie;
	__u32 device; /* the kernel's index */
	__u32 zero;
};

/* Each class ends at ten times the one before, and the last has no end. */
#define RDMA_DURATION_FIRST_NSEC 10000
#define RDMA_DURATION_CLASSES 8

enum rdma_cause {
	RDMA_CAUSE_MEMLOCK,
	RDMA_CAUSE_RDMA_MAX,
	RDMA_CAUSE_NO_MEMORY,
	RDMA_CAUSE_BAD_ADDRESS,
	RDMA_CAUSE_INVALID,
	RDMA_CAUSE_UNSUPPORTED,
	RDMA_CAUSE_OTHER,
	RDMA_CAUSE_COUNT,
};

enum rdma_limit {
	RDMA_LIMIT_MEMLOCK,
	RDMA_LIMIT_HANDLES,
	RDMA_LIMIT_OBJECTS,
	RDMA_LIMIT_COUNT,
};

/* Events are counted by the kernel's numbers, which are part of its interface to programs. */
#define RDMA_EVENTS_MAX 32
#define RDMA_CM_ADDR_ERROR 1
#define RDMA_CM_ROUTE_ERROR 3

struct rdma_counts {
	__u64 registration_nsec;
	__u64 registrations[RDMA_DURATION_CLASSES];
	__u64 failures[RDMA_CAUSE_COUNT];
	__u64 refusals[RDMA_LIMIT_COUNT];
	__u64 async_events[RDMA_EVENTS_MAX];
	__u64 cm_events[RDMA_EVENTS_MAX];
};

/* The registration that a thread is in. */
struct rdma_call {
	__u64 begun_nsec;
	__u64 over_memlock;
};

_Static_assert(sizeof(struct rdma_account) == 16, "pinned maps have this layout");
_Static_assert(sizeof(struct rdma_counts) == 664, "pinned maps have this layout");
_Static_assert(sizeof(struct rdma_call) == 16, "pinned maps have this layout");
