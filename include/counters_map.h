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
