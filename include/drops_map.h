/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Copyright (c) The vfplug authors */
#pragma once

#include <linux/types.h>

/* Pinned maps outlive an upgrade, and a map is taken to have its layout if it has its sizes. */

#define DROPS_LINKS_MAX 8192
#define DROPS_COUNTS_MAX 32768
/* In place of a reason that found the counts full. Each account has it from the start. */
#define DROPS_REASON_OTHER 0xffffffffU

/* The key of `links`. Its value is the account, a __u64, that the link's drops go to. */
struct drops_link {
	__u64 netns_cookie;
	__u32 ifindex;
	__u32 zero;
};

/* The key of `counts`, whose value is a __u64. */
struct drops_cause {
	__u64 account;
	__u32 reason;
	__u32 zero;
};

_Static_assert(sizeof(struct drops_link) == 16, "pinned maps have this layout");
_Static_assert(sizeof(struct drops_cause) == 16, "pinned maps have this layout");
