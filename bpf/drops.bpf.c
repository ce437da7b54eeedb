/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Copyright (c) The vfplug authors */

/* Counts the packets that the kernel drops, for the links that the daemon has listed. It runs for
 * every drop on the node, and for no other packet. */
#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "drops_map.h"

#define AF_INET 2
#define AF_INET6 10
#define DST_NOREF 1UL

/* The kernel's fields that are read. libbpf finds where the running kernel has them. */
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct net {
	__u64 net_cookie;
};

typedef struct {
	struct net *net;
} possible_net_t;

struct netdev_queue {
	struct net_device *dev;
};

struct net_device {
	int ifindex;
	possible_net_t nd_net;
	struct netdev_queue *_tx;
};

struct dst_entry {
	struct net_device *dev;
};

struct sock_common {
	unsigned short skc_family;
	possible_net_t skc_net;
};

struct sk_buff {
	struct net_device *dev;
	struct sock_common *sk;
	unsigned long _skb_refdst;
	int skb_iif;
};

struct trace_event_raw_kfree_skb {
	void *rx_sk;
};

#pragma clang attribute pop

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, DROPS_LINKS_MAX);
	__type(key, struct drops_link);
	__type(value, __u64);
} vfplug_links SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, DROPS_COUNTS_MAX);
	__type(key, struct drops_cause);
	__type(value, __u64);
} vfplug_counts SEC(".maps");

/* A tracepoint's link cannot change its program, so for a moment the old and the new are both
 * attached. Only the one whose generation is in this map counts. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u64);
} vfplug_turn SEC(".maps");

const volatile __u64 generation = 0;
/* The running kernel's number for NOT_SPECIFIED. */
const volatile __u32 unspecified = 0;

/* skb->dev shares its storage with UDP's scratch word and with a tree node, and the route with a
 * list of TCP's. What is there is a device only if its first queue points back at it. */
static __always_inline int place_of_device(struct net_device *device, struct drops_link *link)
{
	struct netdev_queue *queue;

	/* Reading a bad address is harmless, but slow. */
	if ((long)device == 0)
		return 0;
	queue = BPF_CORE_READ(device, _tx);
	if (!queue || BPF_CORE_READ(queue, dev) != device)
		return 0;
	link->ifindex = BPF_CORE_READ(device, ifindex);
	link->netns_cookie = BPF_CORE_READ(device, nd_net.net, net_cookie);
	return 1;
}

/* A packet that has reached its socket has no device, but remembers the ifindex that it came in
 * by, which is cleared between namespaces. A packet socket gets only a copy. */
static __always_inline int place_of_socket(struct sock_common *socket, struct drops_link *link)
{
	const unsigned short family = socket ? BPF_CORE_READ(socket, skc_family) : 0;

	if (family != AF_INET && family != AF_INET6)
		return 0;
	link->netns_cookie = BPF_CORE_READ(socket, skc_net.net, net_cookie);
	return 1;
}

static __always_inline int place_of(struct bpf_raw_tracepoint_args *context,
				    struct drops_link *link)
{
	struct sk_buff *skb = (struct sk_buff *)context->args[0];
	struct sock_common *socket = 0;
	struct dst_entry *route;

	/* Some drivers, such as igbvf, free each packet that they have sent as a drop without a
	 * reason. So that counts only for a packet that came in by the device. */
	if (place_of_device(BPF_CORE_READ(skb, dev), link))
		return (__u32)context->args[2] != unspecified ||
		       (__u32)BPF_CORE_READ(skb, skb_iif) == link->ifindex;
	link->ifindex = BPF_CORE_READ(skb, skb_iif);
	if (link->ifindex == 0) {
		/* It is on its way out, and has come no further than its route. */
		route = (struct dst_entry *)(BPF_CORE_READ(skb, _skb_refdst) & ~DST_NOREF);
		return route && place_of_device(BPF_CORE_READ(route, dev), link);
	}
	if (bpf_core_field_exists(((struct trace_event_raw_kfree_skb *)0)->rx_sk))
		socket = (struct sock_common *)*(volatile __u64 *)&context->args[3];
	return place_of_socket(socket ?: BPF_CORE_READ(skb, sk), link);
}

static __always_inline __u64 *count_for(struct drops_cause *cause)
{
	__u64 *count = bpf_map_lookup_elem(&vfplug_counts, cause);
	const __u64 zero = 0;

	if (count)
		return count;
	bpf_map_update_elem(&vfplug_counts, cause, &zero, BPF_NOEXIST);
	count = bpf_map_lookup_elem(&vfplug_counts, cause);
	if (count)
		return count;
	cause->reason = DROPS_REASON_OTHER;
	return bpf_map_lookup_elem(&vfplug_counts, cause);
}

SEC("raw_tp/kfree_skb")
int vfplug_drops(struct bpf_raw_tracepoint_args *context)
{
	struct drops_cause cause = { .reason = context->args[2] };
	struct drops_link link = { 0 };
	__u64 *account, *turn, *count;
	const __u32 key = 0;

	if (!place_of(context, &link))
		return 0;
	account = bpf_map_lookup_elem(&vfplug_links, &link);
	if (!account)
		return 0;
	turn = bpf_map_lookup_elem(&vfplug_turn, &key);
	if (!turn || *turn != generation)
		return 0;
	cause.account = *account;
	count = count_for(&cause);
	if (count)
		__sync_fetch_and_add(count, 1);
	return 0;
}

char licence[] SEC("license") = "Dual BSD/GPL";
