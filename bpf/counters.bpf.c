/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Copyright (c) The vfplug authors */

/* Counts one device's frames as they are on the wire, from the Ethernet header through the
 * payload. It reads only struct __sk_buff and the packet, so it needs no relocations, and libbpf
 * loads it without parsing the kernel's BTF. */
#include <linux/bpf.h>
#include <linux/if_ether.h>
#include <linux/in.h>
#include <linux/in6.h>
#include <linux/ip.h>
#include <linux/ipv6.h>
#include <linux/pkt_cls.h>
#include <linux/udp.h>

#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

#include "counters_map.h"

#define VLAN_TAG_SIZE 4
#define VLAN_TAGS_MAX 4
#define IPV6_EXTENSIONS_MAX 4
#define JUMBO_HEADER_SIZE 8
#define TCP_DATA_OFFSET 12
#define TUNNEL_HEADER_SIZE 8
#define PORT_VXLAN 4789
#define PORT_VXLAN_LINUX 8472
#define PORT_GENEVE 6081

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct counters_value);
} vfplug_counters SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct counters_details);
} vfplug_details SEC(".maps");

/* What a program is for. */
#define TRANSMIT 1
#define SIZES 2

/* What one packet is on the wire. */
struct frames {
	__u32 count;
	__u32 size; /* of each but the last */
	__u64 bytes;
};

/* A walk through the headers that each segment repeats. */
struct walk {
	__u32 offset;
	__u32 unsent; /* header bytes that exist only in the large packet */
	__u32 end; /* where the last IP header says that its packet ends */
	__u16 port; /* the destination of the last header, if that was UDP */
};

/* A read past the end gives zeroes, which end the walk. */
static __always_inline __u8 load_u8(struct __sk_buff *skb, __u32 offset)
{
	__u8 value = 0;

	bpf_skb_load_bytes(skb, offset, &value, sizeof(value));
	return value;
}

static __always_inline __u16 load_u16(struct __sk_buff *skb, __u32 offset)
{
	__be16 value = 0;

	bpf_skb_load_bytes(skb, offset, &value, sizeof(value));
	return bpf_ntohs(value);
}

/* Each of these steps over one layer and returns the protocol of the next. */

static __always_inline __u16 walk_ethernet(struct __sk_buff *skb, struct walk *walk)
{
	__u16 type = load_u16(skb, walk->offset + 2 * ETH_ALEN);

	walk->offset += ETH_HLEN;
	for (int i = 0; i < VLAN_TAGS_MAX && (type == ETH_P_8021Q || type == ETH_P_8021AD); i++) {
		type = load_u16(skb, walk->offset + 2);
		walk->offset += VLAN_TAG_SIZE;
	}
	return type;
}

static __always_inline __u8 walk_ipv4(struct __sk_buff *skb, struct walk *walk)
{
	struct iphdr header;

	if (bpf_skb_load_bytes(skb, walk->offset, &header, sizeof(header)) < 0)
		return IPPROTO_NONE;
	/* Packets of over 64 KiB have a length of 0. */
	walk->end = header.tot_len ? walk->offset + bpf_ntohs(header.tot_len) : skb->len;
	walk->offset += header.ihl * 4;
	return header.protocol;
}

static __always_inline __u8 walk_ipv6(struct __sk_buff *skb, struct walk *walk)
{
	const __u16 length = load_u16(skb, walk->offset + offsetof(struct ipv6hdr, payload_len));
	__u8 next = load_u8(skb, walk->offset + offsetof(struct ipv6hdr, nexthdr));

	walk->offset += sizeof(struct ipv6hdr);
	walk->end = length ? walk->offset + length : skb->len;
	/* BIG TCP keeps the length in a jumbo option, which segmentation takes out. */
	if (length == 0 && next == IPPROTO_HOPOPTS)
		walk->unsent += JUMBO_HEADER_SIZE;
	for (int i = 0; i < IPV6_EXTENSIONS_MAX; i++) {
		if (next != IPPROTO_HOPOPTS && next != IPPROTO_ROUTING && next != IPPROTO_DSTOPTS)
			break;
		next = load_u8(skb, walk->offset);
		walk->offset += (load_u8(skb, walk->offset + 1) + 1) * 8;
	}
	return next;
}

/* Steps over a frame's headers. Returns whether they ended in TCP or UDP. */
static __noinline int walk_frame(struct __sk_buff *skb, struct walk *walk)
{
	const __u16 type = walk_ethernet(skb, walk);
	__u8 protocol = IPPROTO_NONE;

	if (type == ETH_P_IP)
		protocol = walk_ipv4(skb, walk);
	else if (type == ETH_P_IPV6)
		protocol = walk_ipv6(skb, walk);

	if (protocol == IPPROTO_TCP) {
		walk->offset += (load_u8(skb, walk->offset + TCP_DATA_OFFSET) >> 4) * 4;
	} else if (protocol == IPPROTO_UDP) {
		walk->port = load_u16(skb, walk->offset + offsetof(struct udphdr, dest));
		walk->offset += sizeof(struct udphdr);
	}
	return protocol == IPPROTO_TCP || protocol == IPPROTO_UDP;
}

/* In a tunnel it is the inner packet that is cut up, so its headers repeat too. A batch of whole
 * datagrams to a tunnel's port differs in that its first inner packet ends early. */
static __always_inline void walk_tunnel(struct __sk_buff *skb, struct walk *walk)
{
	struct walk inner = { .offset = walk->offset + TUNNEL_HEADER_SIZE, .unsent = walk->unsent };

	if (walk->port == PORT_GENEVE)
		inner.offset += (load_u8(skb, walk->offset) & 0x3f) * 4;
	else if (walk->port != PORT_VXLAN && walk->port != PORT_VXLAN_LINUX)
		return;
	if (walk_frame(skb, &inner) && inner.end == skb->len) {
		walk->offset = inner.offset;
		walk->unsent = inner.unsent;
	}
}

/* The kernel keeps the outer VLAN tag beside the packet, where `len` does not cover it. */
static __always_inline __u32 outer_tag_size(const struct __sk_buff *skb)
{
	return skb->vlan_present * VLAN_TAG_SIZE;
}

static __always_inline struct frames segments_of(struct __sk_buff *skb)
{
	struct frames frames = { .count = skb->gso_segs };
	struct walk walk = { 0 };
	__u32 payload, headers;

	if (walk_frame(skb, &walk))
		walk_tunnel(skb, &walk);
	if (walk.offset > skb->len)
		walk = (struct walk){ 0 };
	payload = skb->len - walk.offset;
	headers = walk.offset - walk.unsent + outer_tag_size(skb);

	/* Packets from a tap, a packet socket or virtio come without a count. */
	if (frames.count == 0)
		frames.count = payload ? (payload - 1) / skb->gso_size + 1 : 1;
	frames.size = headers + skb->gso_size;
	frames.bytes = payload + (__u64)frames.count * headers;
	return frames;
}

static __always_inline void *this_cpu(void *map)
{
	const __u32 key = 0;

	return bpf_map_lookup_elem(map, &key);
}

static __always_inline void add_to_class(struct counters_detail *detail, __u64 size, __u32 count)
{
	const __u32 limits[] = COUNTERS_SIZE_LIMITS;

#pragma unroll
	for (int i = 0; i < COUNTERS_SIZE_CLASSES - 1; i++) {
		if (size <= limits[i]) {
			detail->sizes[i] += count;
			return;
		}
	}
	detail->sizes[COUNTERS_SIZE_CLASSES - 1] += count;
}

static __always_inline void count_sizes(struct counters_detail *detail, const struct frames *frames)
{
	const __u64 before_last = (__u64)(frames->count - 1) * frames->size;

	detail->sized_bytes += frames->bytes;
	/* Merged segments need not have been equal. */
	if (before_last >= frames->bytes) {
		add_to_class(detail, frames->bytes / frames->count, frames->count);
		return;
	}
	if (frames->count > 1)
		add_to_class(detail, frames->size, frames->count - 1);
	add_to_class(detail, frames->bytes - before_last, 1);
}

static __always_inline struct counters_detail *detail_for(int purpose)
{
	struct counters_details *details = this_cpu(&vfplug_details);

	if (!details)
		return NULL;
	return purpose & TRANSMIT ? &details->transmit : &details->receive;
}

/* `to` is the destination MAC. Returns TC_ACT_UNSPEC, which tcx calls TCX_NEXT, and which lets the
 * next program run. */
static __always_inline int count_frames(const struct frames *frames, const __u16 *to, int purpose)
{
	struct counters_value *value = this_cpu(&vfplug_counters);
	const int is_group = *(const __u8 *)to & 1;
	struct counters_detail *detail;
	struct counters_flow *flow;

	if (!value)
		return TC_ACT_UNSPEC;
	flow = purpose & TRANSMIT ? &value->transmit : &value->receive;
	flow->packets += frames->count;
	flow->bytes += frames->bytes;
	if (!is_group && !(purpose & SIZES))
		return TC_ACT_UNSPEC;

	detail = detail_for(purpose);
	if (!detail)
		return TC_ACT_UNSPEC;
	if ((to[0] & to[1] & to[2]) == 0xffff)
		detail->broadcast += frames->count;
	else if (is_group)
		detail->multicast += frames->count;
	if (purpose & SIZES)
		count_sizes(detail, frames);
	return TC_ACT_UNSPEC;
}

static __always_inline struct frames one_frame(const struct __sk_buff *skb)
{
	return (struct frames){ .count = 1, .bytes = skb->len + outer_tag_size(skb) };
}

/* Not inlined, so that ordinary packets do not pay for its registers and stack. */
static __noinline int count_any(struct __sk_buff *skb, int purpose)
{
	const struct frames frames = skb->gso_size ? segments_of(skb) : one_frame(skb);
	__u16 to[ETH_ALEN / 2] = { 0 };

	bpf_skb_load_bytes(skb, 0, to, sizeof(to));
	return count_frames(&frames, to, purpose);
}

static __always_inline int count(struct __sk_buff *skb, int purpose)
{
	const __u16 *to = (const __u16 *)(long)skb->data;
	struct frames frames;

	if (__builtin_expect(skb->gso_size || to + ETH_ALEN / 2 > (__u16 *)(long)skb->data_end, 0))
		return count_any(skb, purpose);
	frames = one_frame(skb);
	return count_frames(&frames, to, purpose);
}

/* A device has either the first two or the last two. */

SEC("tc")
int vfplug_receive(struct __sk_buff *skb)
{
	return count(skb, 0);
}

SEC("tc")
int vfplug_transmit(struct __sk_buff *skb)
{
	return count(skb, TRANSMIT);
}

SEC("tc")
int vfplug_rx_sizes(struct __sk_buff *skb)
{
	return count(skb, SIZES);
}

SEC("tc")
int vfplug_tx_sizes(struct __sk_buff *skb)
{
	return count(skb, TRANSMIT | SIZES);
}

char licence[] SEC("license") = "Dual BSD/GPL";
