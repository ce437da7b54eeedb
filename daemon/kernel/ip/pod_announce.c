/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/ip/pod_addressing.h"

#include <net/ethernet.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <netinet/icmp6.h>
#include <netpacket/packet.h>
#include <pthread.h>
#include <string.h>

#include "base/error.h"
#include "kernel/link/link.h"
#include "kernel/netlink/netlink.h"
#include "kernel/ns/netns.h"
#include "model/settings.h"

#define ND_HOP_LIMIT 255
#define ND_OPTION_UNIT 8

struct announcer {
	const struct link *link;
	const struct addressing *addressing;
	struct error *error;
};

static int send_arp(const struct announcer *announcer, int fd, const struct ip *ip)
{
	const struct hwaddr *mac = &announcer->link->mac;
	const size_t pair_size = mac->length + ip_size(ip);
	struct {
		struct arphdr header;
		uint8_t pairs[2 * (HWADDR_MAX + sizeof(struct in_addr))];
	} packet = { .header = {
			     .ar_hrd = htons(announcer->link->type),
			     .ar_pro = htons(ETHERTYPE_IP),
			     .ar_hln = mac->length,
			     .ar_pln = sizeof(struct in_addr),
			     .ar_op = htons(ARPOP_REQUEST),
		     } };
	/* An InfiniBand address runs past the end of sockaddr_ll. */
	union {
		struct sockaddr_ll link;
		uint8_t bytes[offsetof(struct sockaddr_ll, sll_addr) + HWADDR_MAX];
	} to = { .bytes = { 0 } };

	to.link.sll_family = AF_PACKET;
	to.link.sll_protocol = htons(ETHERTYPE_ARP);
	to.link.sll_ifindex = announcer->link->ifindex;
	to.link.sll_halen = announcer->link->broadcast.length;
	memcpy(to.bytes + offsetof(struct sockaddr_ll, sll_addr), announcer->link->broadcast.bytes,
	       HWADDR_MAX);

	memcpy(packet.pairs, mac->bytes, mac->length);
	memcpy(packet.pairs + mac->length, ip->bytes, ip_size(ip));
	memcpy(packet.pairs + pair_size + mac->length, ip->bytes, ip_size(ip));
	if (sendto(fd, &packet, sizeof(packet.header) + 2 * pair_size, 0, (struct sockaddr *)&to,
		   sizeof(to)) < 0)
		return -errno;
	return 0;
}

static int send_advertisement(const struct announcer *announcer, int fd, const struct ip *ip)
{
	const struct link *link = announcer->link;
	const size_t padding = link->type == ARPHRD_INFINIBAND ? 2 : 0;
	const size_t units =
		(sizeof(struct nd_opt_hdr) + padding + link->mac.length + ND_OPTION_UNIT - 1) /
		ND_OPTION_UNIT;
	const struct sockaddr_in6 all_nodes = {
		.sin6_family = AF_INET6,
		.sin6_addr.s6_addr = { 0xff, 0x02, [15] = 1 },
		.sin6_scope_id = (uint32_t)link->ifindex,
	};
	struct sockaddr_in6 source = all_nodes;
	const int hop_limit = ND_HOP_LIMIT, loop = 0;
	struct {
		struct nd_neighbor_advert header;
		struct nd_opt_hdr option;
		uint8_t mac[HWADDR_MAX + ND_OPTION_UNIT];
	} packet = { .option = { ND_OPT_TARGET_LINKADDR, (uint8_t)units } };

	packet.header.nd_na_type = ND_NEIGHBOR_ADVERT;
	packet.header.nd_na_flags_reserved = ND_NA_FLAG_OVERRIDE;
	memcpy(&packet.header.nd_na_target, ip->bytes, ip_size(ip));
	memcpy(packet.mac + padding, link->mac.bytes, link->mac.length);
	source.sin6_addr = packet.header.nd_na_target;

	if (setsockopt(fd, IPPROTO_IPV6, IPV6_MULTICAST_HOPS, &hop_limit, sizeof(hop_limit)) < 0 ||
	    setsockopt(fd, IPPROTO_IPV6, IPV6_MULTICAST_LOOP, &loop, sizeof(loop)) < 0 ||
	    /* In a VRF, the address is not found without it. */
	    setsockopt(fd, SOL_SOCKET, SO_BINDTOIFINDEX, &link->ifindex, sizeof(link->ifindex)) <
		    0 ||
	    bind(fd, (const struct sockaddr *)&source, sizeof(source)) < 0 ||
	    sendto(fd, &packet, sizeof(packet.header) + units * ND_OPTION_UNIT, 0,
		   (const struct sockaddr *)&all_nodes, sizeof(all_nodes)) < 0)
		return -errno;
	return 0;
}

static void *close_socket(void *userdata)
{
	close((int)(intptr_t)userdata);
	return NULL;
}

/* Closing a packet socket waits for an RCU grace period, which is as long as a whole move. */
static void close_in_background(int *fd)
{
	pthread_t thread;

	/* NOLINTNEXTLINE(performance-no-int-to-ptr): it is a number that a pointer carries. */
	if (*fd >= 0 && pthread_create(&thread, NULL, close_socket, (void *)(intptr_t)*fd) == 0) {
		pthread_detach(thread);
		*fd = -1;
	}
	fd_close(fd);
}

/* One packet socket serves all IPv4 addresses. */
static int announce_one(const struct announcer *announcer, const struct ip *ip, int *arp_fd)
{
	const int flags = SOCK_CLOEXEC | SOCK_NONBLOCK;
	CLEANUP(fd_close) int fd = -1;

	if (ip->family == AF_INET6) {
		fd = socket(AF_INET6, SOCK_RAW | flags, IPPROTO_ICMPV6);
		return fd < 0 ? -errno : send_advertisement(announcer, fd, ip);
	}
	if (*arp_fd < 0)
		*arp_fd = socket(AF_PACKET, SOCK_DGRAM | flags, 0);
	return *arp_fd < 0 ? -errno : send_arp(announcer, *arp_fd, ip);
}

static int announce_inside(void *userdata)
{
	const struct announcer *announcer = userdata;
	CLEANUP(close_in_background) int arp_fd = -1;
	int first = 0;

	for (size_t i = 0; i < announcer->addressing->address_count; i++) {
		const struct ip *ip = &announcer->addressing->addresses[i].prefix.ip;
		const int r = announce_one(announcer, ip, &arp_fd);

		if (r < 0 && first == 0)
			first = error_errno(announcer->error, r, "cannot announce the address %s",
					    ip_text(ip).text);
	}
	return first;
}

int pod_announce(struct netlink *netlink, int ifindex, const struct addressing *addressing,
		 struct error *error)
{
	CLEANUP(link_clear) struct link link = { 0 };
	struct announcer announcer = { .link = &link, .addressing = addressing, .error = error };
	int r;

	if (addressing->address_count == 0)
		return 0;
	r = link_get(netlink, ifindex, &link, error);
	if (r < 0 || (link.flags & IFF_NOARP) || link.mac.length == 0)
		return r;
	/* The queue drops everything between the carrier and IFF_RUNNING. */
	if (!link.carrier || !(link.flags & IFF_RUNNING))
		return error_set(error, -ENOLINK, "%s has no carrier", link.name);
	/* Stands if the namespace cannot be entered. */
	error_write(error, 0, "cannot enter the namespace to announce the addresses");
	return netns_run(netlink_netns_fd(netlink), announce_inside, &announcer);
}
