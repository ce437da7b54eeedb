/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/ip/route_watch.h"

#include <arpa/inet.h>
#include <linux/filter.h>
#include <linux/rtnetlink.h>
#include <netlink/msg.h>
#include <pthread.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/error.h"
#include "kernel/ip/ip_route.h"
#include "kernel/ip/route_ties.h"
#include "kernel/netlink/netlink.h"

#define EVENT_SIZE_MAX (32 * 1024)
#define EVENTS_PER_DRAIN 4096U
/* More than the socket's queue holds. */
#define EVENTS_PER_READ 65536U
#define DUMP_ATTEMPTS 3
#define EXPIRY_USEC (300 * USEC_PER_SEC)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct route_watch {
	int fd;
	struct route_ties ties;
	bool complete; /* no event was lost since the last dump */
	bool ipv6_removed;
	uint64_t dumped_usec;
} watch = { .fd = -1 };

int route_watch_start(void)
{
	/* Drops new addresses and their local routes, so that those that come and go wake us less.
	 */
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_H | BPF_ABS, offsetof(struct nlmsghdr, nlmsg_type)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, htons(RTM_NEWADDR), 7, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, htons(RTM_NEWROUTE), 1, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, htons(RTM_DELROUTE), 0, 4),
		BPF_STMT(BPF_LD | BPF_B | BPF_ABS, NLMSG_HDRLEN + offsetof(struct rtmsg, rtm_type)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, RTN_LOCAL, 0, 2),
		BPF_STMT(BPF_LD | BPF_B | BPF_ABS,
			 NLMSG_HDRLEN + offsetof(struct rtmsg, rtm_protocol)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, RTPROT_KERNEL, 1, 0),
		BPF_STMT(BPF_RET | BPF_K, UINT32_MAX),
		BPF_STMT(BPF_RET | BPF_K, 0),
	};
	const struct sock_fprog filter = { .len = ARRAY_SIZE(code), .filter = code };

	watch.fd = netlink_listen(RTMGRP_LINK | RTMGRP_IPV4_IFADDR | RTMGRP_IPV6_IFADDR |
					  RTMGRP_IPV4_ROUTE | RTMGRP_IPV6_ROUTE |
					  1U << (RTNLGRP_NEXTHOP - 1),
				  &filter);
	return watch.fd;
}

void route_watch_stop(void)
{
	pthread_mutex_lock(&lock);
	fd_close(&watch.fd);
	route_ties_clear(&watch.ties);
	watch.complete = false;
	pthread_mutex_unlock(&lock);
}

static void follow(struct nlmsghdr *event, int length)
{
	for (; nlmsg_ok(event, length); event = nlmsg_next(event, &length)) {
		const struct rtmsg *route = nlmsg_data(event);

		if (route_ties_follow(&watch.ties, event) < 0)
			watch.complete = false;
		else if (event->nlmsg_type == RTM_DELROUTE && route->rtm_family == AF_INET6)
			watch.ipv6_removed = true;
	}
}

/* Whether it came to the end of the queue. Until then, a socket that overflowed drops in silence.
 */
static bool take_events(unsigned limit)
{
	union {
		struct nlmsghdr header;
		char bytes[EVENT_SIZE_MAX];
	} event;

	for (unsigned i = 0; watch.fd >= 0 && i < limit; i++) {
		const ssize_t length = recv(watch.fd, &event, sizeof(event), MSG_TRUNC);

		if (length < 0 && errno == EAGAIN)
			return true;
		if (length < 0 || (size_t)length > sizeof(event))
			watch.complete = false;
		else
			follow(&event.header, (int)length);
	}
	return false;
}

static void catch_up(void)
{
	if (!take_events(EVENTS_PER_READ))
		watch.complete = false;
}

bool route_watch_drain(void)
{
	bool changed;

	/* The scan takes in what is left. */
	if (pthread_mutex_trylock(&lock) != 0)
		return true;
	changed = !take_events(EVENTS_PER_DRAIN) || watch.ties.changed || !watch.complete;
	watch.ties.changed = false;
	pthread_mutex_unlock(&lock);
	return changed;
}

static int add_route(const struct ip_route *route, void *ties)
{
	return route_ties_add(ties, route);
}

/* An IPv6 dump goes on by counting, so a route that is removed meanwhile can make it skip another,
 * and it does not say so. What a second dump finds is added. */
static int dump(struct netlink *host, struct error *error)
{
	int r, attempts = 0;

	watch.complete = take_events(EVENTS_PER_READ);
	route_ties_clear(&watch.ties);
	do {
		watch.ipv6_removed = false;
		r = ip_routes_visit(host, 0, add_route, &watch.ties, error);
		catch_up();
	} while (r == 0 && watch.ipv6_removed && ++attempts < DUMP_ATTEMPTS);
	watch.complete &= r == 0;
	watch.dumped_usec = clock_now_usec();
	return r;
}

static bool any_is_stale(void)
{
	for (size_t i = 0; i < watch.ties.count; i++)
		if (watch.ties.items[i].stale)
			return true;
	return false;
}

static int copy_ties(struct route_ties *ret, struct error *error)
{
	struct route_tie *items = calloc(watch.ties.count + 1, sizeof(*items));

	if (!items)
		return error_no_memory(error);
	for (size_t i = 0; i < watch.ties.count; i++)
		items[i] = watch.ties.items[i];
	*ret = (struct route_ties){ .items = items, .count = watch.ties.count };
	return 0;
}

int route_watch_read(struct netlink *host, bool exact, struct route_ties *ret, struct error *error)
{
	int r = 0;

	pthread_mutex_lock(&lock);
	catch_up();
	if (!watch.complete || (exact && any_is_stale()))
		r = dump(host, error);
	if (r == 0)
		r = copy_ties(ret, error);
	pthread_mutex_unlock(&lock);
	return r;
}

bool route_watch_own(int ifindex, struct ip_routes *ret)
{
	bool known;

	pthread_mutex_lock(&lock);
	catch_up();
	known = watch.complete && link_routes_get(&watch.ties.own, ifindex, ret);
	pthread_mutex_unlock(&lock);
	return known;
}

void route_watch_expire(void)
{
	pthread_mutex_lock(&lock);
	if (clock_now_usec() - watch.dumped_usec > EXPIRY_USEC)
		for (size_t i = 0; i < watch.ties.count; i++)
			watch.ties.items[i].stale = true;
	pthread_mutex_unlock(&lock);
}
