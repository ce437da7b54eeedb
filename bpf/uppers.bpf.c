/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Copyright (c) The vfplug authors */

/* Says whether anything is stacked on a link, in whichever namespace. It is attached to nothing:
 * the daemon runs it once, with a packet that claims to be from that link. */
#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "uppers_verdict.h"

struct list_head {
	struct list_head *next;
} __attribute__((preserve_access_index));

struct net_device {
	struct {
		struct list_head upper;
	} adj_list;
} __attribute__((preserve_access_index));

struct sk_buff {
	struct net_device *dev;
} __attribute__((preserve_access_index));

SEC("tc")
int vfplug_uppers(struct __sk_buff *context)
{
	const struct sk_buff *skb = (const void *)context;
	const struct list_head *first = NULL;
	const struct net_device *device = NULL;

	if (BPF_CORE_READ_INTO(&device, skb, dev) < 0 ||
	    BPF_CORE_READ_INTO(&first, device, adj_list.upper.next) < 0)
		return UPPERS_UNKNOWN;
	return first == &device->adj_list.upper ? UPPERS_NONE : UPPERS_SOME;
}

char licence[] SEC("license") = "Dual BSD/GPL";
