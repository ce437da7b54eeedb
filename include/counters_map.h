/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Copyright (c) The vfplug authors */
#pragma once

#include <linux/types.h>

struct counters_flow {
	__u64 bytes;
	__u64 packets;
};

/* The one element of a device's per-CPU array. Pinned maps outlive an upgrade, and a map is taken
 * to have this layout if it has this size. */
struct counters_value {
	struct counters_flow receive;
	struct counters_flow transmit;
};

_Static_assert(sizeof(struct counters_value) == 32, "pinned maps have this layout");

/* The largest frame of each size class but the last, which has no limit. */
#define COUNTERS_SIZE_LIMITS                              \
	{                                                 \
		64, 128, 256, 512, 1024, 1518, 4096, 9018 \
	}
#define COUNTERS_SIZE_CLASSES 9

struct counters_detail {
	__u64 multicast;
	__u64 broadcast;
	__u64 sized_bytes; /* of the frames in `sizes` */
	__u64 sizes[COUNTERS_SIZE_CLASSES];
};

/* The one element of a second such array, which an ordinary packet does not touch. */
struct counters_details {
	struct counters_detail receive;
	struct counters_detail transmit;
};

_Static_assert(sizeof(struct counters_details) == 192, "pinned maps have this layout");
