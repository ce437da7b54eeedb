/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/ip/pod_probe.h"

#include <net/ethernet.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <netinet/icmp6.h>
#include <netinet/ip6.h>
#include <netpacket/packet.h>
#include <poll.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "kernel/link/link.h"
#include "kernel/netlink/netlink.h"
#include "kernel/ns/netns.h"
#include "model/settings.h"

#define ROUNDS 3
#define ROUND_USEC (50 * USEC_PER_MSEC)
#define CARRIER_USEC USEC_PER_SEC
#define ND_HOP_LIMIT 255
#define IPV4_SIZE sizeof(struct in_addr)

struct prober {
	const struct link *link;
	const struct addressing *addressing;
	struct probe_answer *answer;
};

/* An InfiniBand address runs past the end of sockaddr_ll. */
union peer {
	struct sockaddr_ll link;
	uint8_t bytes[offsetof(struct sockaddr_ll, sll_addr) + HWADDR_MAX];
};

/* A solicitation and an advertisement are laid out alike. */
struct discovery {
	struct ip6_hdr ip;
	struct nd_neighbor_solicit nd;
};

static int send_to(int fd, const struct link *link, uint16_t protocol, const struct hwaddr *mac,
		   const void *packet, size_t length)
{
	union peer to = { .bytes = { 0 } };

	to.link.sll_family = AF_PACKET;
	to.link.sll_protocol = htons(protocol);
	to.link.sll_ifindex = link->ifindex;
	to.link.sll_halen = mac->length;
	memcpy(to.bytes + offsetof(struct sockaddr_ll, sll_addr), mac->bytes, HWADDR_MAX);
	return sendto(fd, packet, length, 0, (struct sockaddr *)&to, sizeof(to)) < 0 ? -errno : 0;
}

/* The sender's address is zero, so that no neighbour learns from it. */
static int send_arp(int fd, const struct link *link, const struct ip *ip)
{
	const size_t pair_size = link->mac.length + IPV4_SIZE;
	struct {
		struct arphdr header;
		uint8_t pairs[2 * (HWADDR_MAX + IPV4_SIZE)];
	} packet = { .header = { htons(link->type), htons(ETHERTYPE_IP), link->mac.length,
				 IPV4_SIZE, htons(ARPOP_REQUEST) } };

	memcpy(packet.pairs, link->mac.bytes, link->mac.length);
	memcpy(packet.pairs + pair_size + link->mac.length, ip->bytes, IPV4_SIZE);
	return send_to(fd, link, ETHERTYPE_ARP, &link->broadcast, &packet,
		       sizeof(packet.header) + 2 * pair_size);
}

static struct hwaddr group_mac(const struct link *link, const struct in6_addr *group)
{
	struct hwaddr mac = link->broadcast;

	if (link->type == ARPHRD_INFINIBAND) {
		/* The broadcast group's scope and partition, with IPv6's signature. */
		mac.bytes[6] = 0x60;
		memcpy(mac.bytes + 10, group->s6_addr + 6, 10);
	} else {
		mac.bytes[0] = mac.bytes[1] = 0x33;
		memcpy(mac.bytes + 2, group->s6_addr + 12, 4);
	}
	return mac;
}

static uint16_t checksum_of(const struct discovery *packet)
{
	const uint8_t *bytes = (const uint8_t *)packet;
	uint32_t sum = sizeof(packet->nd) + IPPROTO_ICMPV6;

	for (size_t i = offsetof(struct ip6_hdr, ip6_src); i < sizeof(*packet); i += 2)
		sum += bytes[i] * 256U + bytes[i + 1];
	while (sum >> 16)
		sum = (sum & 0xffff) + (sum >> 16);
	return htons((uint16_t)~sum);
}

/* No IPv6 socket sends from the unspecified address. */
static int send_solicitation(int fd, const struct link *link, const struct ip *ip)
{
	struct discovery packet = { .ip.ip6_dst.s6_addr = { 0xff, 0x02, [11] = 1, 0xff } };
	struct hwaddr mac;

	packet.ip.ip6_vfc = 6 << 4;
	packet.ip.ip6_plen = htons(sizeof(packet.nd));
	packet.ip.ip6_nxt = IPPROTO_ICMPV6;
	packet.ip.ip6_hlim = ND_HOP_LIMIT;
	memcpy(packet.ip.ip6_dst.s6_addr + 13, ip->bytes + 13, 3);
	packet.nd.nd_ns_type = ND_NEIGHBOR_SOLICIT;
	memcpy(&packet.nd.nd_ns_target, ip->bytes, ip_size(ip));
	packet.nd.nd_ns_cksum = checksum_of(&packet);
	mac = group_mac(link, &packet.ip.ip6_dst);
	return send_to(fd, link, ETHERTYPE_IPV6, &mac, &packet, sizeof(packet));
}

struct ip pod_probe_claim(uint16_t protocol, const uint8_t *packet, size_t length)
{
	struct discovery discovery;
	struct arphdr arp;
	struct ip ip = { 0 };

	if (protocol == ETHERTYPE_ARP && length >= sizeof(arp)) {
		memcpy(&arp, packet, sizeof(arp));
		if (arp.ar_pln != IPV4_SIZE || length < sizeof(arp) + 2 * (arp.ar_hln + IPV4_SIZE))
			return ip;
		ip.family = AF_INET;
		memcpy(ip.bytes, packet + sizeof(arp) + arp.ar_hln, IPV4_SIZE);
	} else if (protocol == ETHERTYPE_IPV6 && length >= sizeof(discovery)) {
		memcpy(&discovery, packet, sizeof(discovery));
		if (discovery.ip.ip6_nxt != IPPROTO_ICMPV6 ||
		    discovery.ip.ip6_hlim != ND_HOP_LIMIT ||
		    discovery.nd.nd_ns_type != ND_NEIGHBOR_ADVERT)
			return ip;
		ip.family = AF_INET6;
		memcpy(ip.bytes, &discovery.nd.nd_ns_target, sizeof(ip.bytes));
	}
	return ip;
}

static int receive(const struct prober *prober, int fd)
{
	union peer from = { .bytes = { 0 } };
	socklen_t size = sizeof(from);
	struct hwaddr mac = { 0 };
	uint8_t packet[128];
	const ssize_t length =
		recvfrom(fd, packet, sizeof(packet), 0, (struct sockaddr *)&from, &size);
	struct ip ip;

	if (length < 0)
		return errno == EAGAIN || errno == EINTR ? 0 : -errno;
	if (from.link.sll_halen == ETH_ALEN) {
		mac.length = ETH_ALEN;
		memcpy(mac.bytes, from.link.sll_addr, ETH_ALEN);
	}
	ip = pod_probe_claim(ntohs(from.link.sll_protocol), packet, (size_t)length);
	for (size_t i = 0; i < prober->addressing->address_count; i++)
		if (ip_equal(&prober->addressing->addresses[i].prefix.ip, &ip)) {
			*prober->answer = (struct probe_answer){ ip, mac };
			return -EADDRINUSE;
		}
	return 0;
}

static int run_round(const struct prober *prober, int fd)
{
	const uint64_t end_usec = clock_now_usec() + ROUND_USEC;
	struct pollfd readable = { .fd = fd, .events = POLLIN };
	int r = 0;

	for (size_t i = 0; r == 0 && i < prober->addressing->address_count; i++) {
		const struct ip *ip = &prober->addressing->addresses[i].prefix.ip;

		r = (ip->family == AF_INET ? send_arp : send_solicitation)(fd, prober->link, ip);
	}
	for (uint64_t now_usec = clock_now_usec(); r == 0 && now_usec < end_usec;
	     now_usec = clock_now_usec())
		if (poll(&readable, 1, (int)((end_usec - now_usec) / USEC_PER_MSEC) + 1) > 0)
			r = receive(prober, fd);
	return r;
}

static int probe_inside(void *userdata)
{
	const struct prober *prober = userdata;
	const struct sockaddr_ll own = { .sll_family = AF_PACKET,
					 .sll_protocol = htons(ETH_P_ALL),
					 .sll_ifindex = prober->link->ifindex };
	CLEANUP(fd_close) int fd = socket(AF_PACKET, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	int r = fd < 0 || bind(fd, (const struct sockaddr *)&own, sizeof(own)) < 0 ? -errno : 0;

	for (unsigned i = 0; r == 0 && i < ROUNDS; i++)
		r = run_round(prober, fd);
	return r;
}

int pod_probe(struct netlink *netlink, int ifindex, const struct addressing *addressing,
	      struct probe_answer *ret, struct error *error)
{
	const uint64_t deadline_usec = clock_now_usec() + CARRIER_USEC;

	do {
		CLEANUP(link_clear) struct link link = { 0 };
		struct prober prober = { &link, addressing, ret };
		int r = link_get(netlink, ifindex, &link, error);

		if (r < 0)
			return r;
		if ((link.flags & IFF_NOARP) || link.mac.length == 0)
			return error_set(error, -ENOLINK, "%s does not use ARP", link.name);
		/* The queue drops everything between the carrier and IFF_RUNNING. */
		if (!link.carrier || !(link.flags & IFF_RUNNING))
			continue;
		r = netns_run(netlink_netns_fd(netlink), probe_inside, &prober);
		return r < 0 ? error_errno(error, r, "cannot probe on %s", link.name) : 0;
	} while (clock_pause_before(deadline_usec));
	return error_set(error, -ENOLINK, "its link has no carrier yet");
}
