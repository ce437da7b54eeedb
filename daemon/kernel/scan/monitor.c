/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/scan/monitor.h"

#include <arpa/inet.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/rtnetlink.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "kernel/scan/udevd.h"

#define RECEIVE_BUFFER_BYTES (8 * 1024 * 1024)
#define EVENTS_PER_DRAIN 256

struct monitor {
	struct udevd_listener *udev; /* either this */
	int rtnetlink_fd; /* or this */
	/* The kernel reports an overflow once, and drops in silence until the queue is empty. */
	bool overflowing;
};

/* In the kernel, so that addresses that come and go wake us less. */
static int ignore_new_addresses_and_local_routes(int fd)
{
	struct sock_filter code[] = {
		/* A filter loads in network order, and netlink is in host order. */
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

	if (setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof(filter)) < 0)
		return -errno;
	return 0;
}

static int open_rtnetlink(bool routes, int *ret)
{
	const uint32_t route_groups =
		RTMGRP_IPV4_ROUTE | RTMGRP_IPV6_ROUTE | 1U << (RTNLGRP_NEXTHOP - 1);
	const struct sockaddr_nl address = {
		.nl_family = AF_NETLINK,
		.nl_groups = RTMGRP_LINK | RTMGRP_IPV4_IFADDR | RTMGRP_IPV6_IFADDR |
			     (routes ? route_groups : 1U << (RTNLGRP_NSID - 1)),
	};
	CLEANUP(fd_close)
	int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_ROUTE);
	int r;

	if (fd < 0)
		return -errno;
	r = routes ? ignore_new_addresses_and_local_routes(fd) : 0;
	if (r < 0)
		return r;
	if (bind(fd, (const struct sockaddr *)&address, sizeof(address)) < 0)
		return -errno;
	*ret = TAKE_FD(fd);
	return 0;
}

/* A buffer that stays small only means that overflows come sooner. */
static void grow_receive_buffer(int fd)
{
	const int size = RECEIVE_BUFFER_BYTES;

	if (setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &size, sizeof(size)) < 0)
		setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &size, sizeof(size));
}

int monitor_new(enum monitor_kind kind, struct monitor **ret)
{
	CLEANUP(monitor_free) struct monitor *monitor = malloc(sizeof(*monitor));
	int r;

	if (!monitor)
		return -ENOMEM;
	*monitor = (struct monitor){ .rtnetlink_fd = -1 };

	r = kind == MONITOR_UDEV ? udevd_listener_new(&monitor->udev)
				 : open_rtnetlink(kind == MONITOR_ROUTES, &monitor->rtnetlink_fd);
	if (r < 0)
		return r;
	grow_receive_buffer(monitor_fd(monitor));
	*ret = TAKE_PTR(monitor);
	return 0;
}

void monitor_free(struct monitor **monitor)
{
	if (!*monitor)
		return;
	udevd_listener_free(&(*monitor)->udev);
	fd_close(&(*monitor)->rtnetlink_fd);
	pointer_free(monitor);
}

int monitor_fd(const struct monitor *monitor)
{
	return monitor->udev ? udevd_listener_fd(monitor->udev) : monitor->rtnetlink_fd;
}

/* 1 for an event that matters, 0 for another. */
static int read_event(struct monitor *monitor, bool (*matters)(int ifindex, void *userdata),
		      void *userdata)
{
	struct {
		struct nlmsghdr header;
		struct ifaddrmsg address;
	} event = { 0 };

	if (monitor->udev)
		return udevd_listener_read(monitor->udev);
	/* The rest of the message is cut off. */
	if (recv(monitor->rtnetlink_fd, &event, sizeof(event), 0) < 0)
		return -errno;
	if (event.header.nlmsg_type != RTM_NEWADDR && event.header.nlmsg_type != RTM_DELADDR)
		return 1;
	return !matters || matters((int)event.address.ifa_index, userdata);
}

bool monitor_drain(struct monitor *monitor, bool (*matters)(int ifindex, void *userdata),
		   void *userdata)
{
	bool changed = monitor->overflowing;

	for (int i = 0; i < EVENTS_PER_DRAIN; i++) {
		const int r = read_event(monitor, matters, userdata);

		if (r == -EAGAIN) {
			monitor->overflowing = false;
			break;
		}
		if (r == -ENOBUFS)
			monitor->overflowing = true;
		if (r != 0)
			changed = true;
	}
	return changed;
}
