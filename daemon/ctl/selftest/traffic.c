/* SPDX-License-Identifier: Apache-2.0 */
#include "ctl/selftest/traffic.h"

#include <linux/if.h>
#include <linux/if_addr.h>
#include <netinet/in.h>
#include <sys/param.h>
#include <sys/random.h>

#include "base/clock.h"
#include "ctl/selftest/checks.h"
#include "ctl/selftest/scratch.h"
#include "kernel/ip/ip_address.h"
#include "kernel/ip/ip_message.h"
#include "kernel/link/link.h"
#include "kernel/ns/netns.h"
#include "kernel/ns/sysctl.h"
#include "stream.h"

#define CARRIER_USEC (10 * USEC_PER_SEC)
#define PATIENCE_USEC (5 * USEC_PER_SEC)
#define LOSS_USEC (2 * USEC_PER_SEC) /* once they have reached each other */
#define RESEND_MSEC 200
#define HEADERS_SIZE 48 /* IPv6 and UDP */
#define MTU_MIN 1280
#define PAYLOAD_MAX (UINT16_MAX - HEADERS_SIZE)
#define PORT 9

static int wait_for_carrier(struct endpoint *endpoint, const char *link_name, struct error *error)
{
	const uint64_t deadline_usec = clock_now_usec() + CARRIER_USEC;

	do {
		CLEANUP(link_clear) struct link link = { 0 };
		const int r = link_get_by_name(endpoint->scratch->netlink, link_name, &link, error);

		if (r < 0)
			return r;
		endpoint->ifindex = link.ifindex;
		endpoint->mtu = link.mtu;
		if (link.carrier && (link.flags & IFF_RUNNING))
			return 0;
	} while (clock_pause_before(deadline_usec));
	return error_set(error, -ENOLINK, "its link has no carrier");
}

int endpoint_prepare(struct endpoint *endpoint, const char *link_name, struct error *error)
{
	struct ip_address address = {
		.prefix = { .ip = { .family = AF_INET6, .bytes = { 0xfe, 0x80 } }, .length = 64 },
		.flags = IFA_F_NODAD,
		.valid_until_sec = IP_FOREVER,
		.preferred_until_sec = IP_FOREVER,
	};
	int r = wait_for_carrier(endpoint, link_name, error);

	if (r < 0)
		return r;
	if (endpoint->mtu < MTU_MIN)
		return error_set(error, CHECK_SKIPPED, "its MTU is too small for IPv6");
	if (access("/proc/sys/net/ipv6", F_OK) < 0)
		return error_set(error, CHECK_SKIPPED, "the kernel has no IPv6");
	if (getrandom(address.prefix.ip.bytes + 8, 8, GRND_INSECURE) < 0)
		return error_errno(error, -errno, "cannot make an address");
	/* The first solicitation is often lost, since the peer or the switch is not ready. */
	sysctl_write(endpoint->scratch->fd, link_name, "ipv6/neigh/retrans_time_ms", "200", NULL);
	address.ifindex = endpoint->ifindex;
	endpoint->address = address.prefix.ip;
	return ip_address_add(endpoint->scratch->netlink, &address, error);
}

struct station {
	const struct endpoint *endpoint;
	int fd;
};

static void station_close(struct station *station)
{
	fd_close(&station->fd);
}

static struct sockaddr_in6 address_of(const struct endpoint *endpoint, int ifindex)
{
	struct sockaddr_in6 address = { .sin6_family = AF_INET6,
					.sin6_port = htons(PORT),
					.sin6_scope_id = (uint32_t)ifindex };

	memcpy(&address.sin6_addr, endpoint->address.bytes, sizeof(address.sin6_addr));
	return address;
}

/* Even without duplicate detection, an address is tentative for a moment. */
static int open_here(void *userdata)
{
	struct station *station = userdata;
	const struct sockaddr_in6 own = address_of(station->endpoint, station->endpoint->ifindex);
	const uint64_t deadline_usec = clock_now_usec() + PATIENCE_USEC;
	int r;

	station->fd = socket(AF_INET6, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (station->fd < 0)
		return -errno;
	do
		r = bind(station->fd, (const struct sockaddr *)&own, sizeof(own)) < 0 ? -errno : 0;
	while (r == -EADDRNOTAVAIL && clock_pause_before(deadline_usec));
	return r;
}

/* Sends the payload again and again, until it arrives. */
static bool deliver(const struct station *from, const struct station *to, const uint8_t *payload,
		    size_t size, uint64_t patience_usec)
{
	const uint64_t deadline_usec = clock_now_usec() + patience_usec;
	const struct sockaddr_in6 peer = address_of(to->endpoint, from->endpoint->ifindex);
	static uint8_t received[PAYLOAD_MAX];

	do {
		const uint64_t resend_msec = stream_now_msec() + RESEND_MSEC;

		sendto(from->fd, payload, size, 0, (const struct sockaddr *)&peer, sizeof(peer));
		while (stream_wait(to->fd, POLLIN, resend_msec) == 0)
			if (recv(to->fd, received, sizeof(received), 0) == (ssize_t)size &&
			    memcmp(received, payload, size) == 0)
				return true;
	} while (clock_now_usec() < deadline_usec);
	return false;
}

static bool send_each_way(const struct station *a, const struct station *b, size_t size,
			  unsigned count, uint64_t patience_usec)
{
	static uint8_t payload[PAYLOAD_MAX];

	for (unsigned n = 0; n < count; n++) {
		for (size_t i = 0; i < size; i++)
			payload[i] = (uint8_t)(n + i);
		if (!deliver(a, b, payload, size, patience_usec) ||
		    !deliver(b, a, payload, size, patience_usec))
			return false;
	}
	return true;
}

int traffic_exchange(const struct endpoint *a, const struct endpoint *b, size_t *ret_size,
		     struct error *error)
{
	CLEANUP(station_close) struct station first = { a, -1 };
	CLEANUP(station_close) struct station second = { b, -1 };
	const uint32_t mtu = MIN(MIN(a->mtu, b->mtu), UINT16_MAX);
	int r = netns_run(a->scratch->fd, open_here, &first);

	if (r == 0)
		r = netns_run(b->scratch->fd, open_here, &second);
	if (r < 0)
		return error_errno(error, r, "cannot open a socket");
	if (!send_each_way(&first, &second, 1, 1, PATIENCE_USEC))
		return error_set(error, -EHOSTUNREACH, "no packet gets from one to the other");
	if (!send_each_way(&first, &second, mtu - HEADERS_SIZE, TRAFFIC_PACKETS, LOSS_USEC))
		return error_set(error, -EMSGSIZE,
				 "small packets arrive, but not those that fill the MTU of %u",
				 mtu);
	*ret_size = mtu - HEADERS_SIZE;
	return error_set(error, 0, "%d packets of %u bytes each way", TRAFFIC_PACKETS, mtu);
}
