/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/scan/monitor.h"

#include <errno.h>
#include <linux/rtnetlink.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "kernel/link/link.h"
#include "kernel/link/link_message.h"
#include "kernel/scan/udevd.h"
#include "kernel/netlink/netlink.h"

#define GROUPS (RTMGRP_LINK | RTMGRP_IPV4_IFADDR | RTMGRP_IPV6_IFADDR | 1U << (RTNLGRP_NSID - 1))
#define EVENTS_PER_DRAIN 256
#define EVENT_SIZE_MAX (16 * 1024)

struct monitor {
	struct udevd_listener *udev; /* either this */
	int rtnetlink_fd; /* or this */
	/* The kernel reports an overflow once, and drops in silence until the queue is empty. */
	bool overflowing;
};

int monitor_new(enum monitor_kind kind, struct monitor **ret)
{
	CLEANUP(monitor_free) struct monitor *monitor = malloc(sizeof(*monitor));
	int r;

	if (!monitor)
		return -ENOMEM;
	*monitor = (struct monitor){ .rtnetlink_fd = -1 };

	if (kind == MONITOR_UDEV)
		r = udevd_listener_new(&monitor->udev);
	else
		r = monitor->rtnetlink_fd = netlink_listen(GROUPS, NULL);
	if (r < 0)
		return r;
	if (monitor->udev)
		netlink_grow_queue(monitor_fd(monitor), NETLINK_EVENT_QUEUE_SIZE);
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

static bool link_counts(struct nlmsghdr *event, const struct monitor_filter *filter)
{
	CLEANUP(link_clear) struct link link = { 0 };

	/* A deletion describes the link as a reply does. */
	event->nlmsg_type = RTM_NEWLINK;
	return link_parse(event, &link) < 0 || filter->link(&link, filter->userdata);
}

/* 1 for an event that counts, 0 for another. */
static int read_event(struct monitor *monitor, const struct monitor_filter *filter)
{
	union {
		struct nlmsghdr header;
		char bytes[EVENT_SIZE_MAX];
	} event;
	const struct ifaddrmsg *address = NLMSG_DATA(&event.header);
	ssize_t length;

	if (monitor->udev)
		return udevd_listener_read(monitor->udev, !filter);
	length = recv(monitor->rtnetlink_fd, &event, sizeof(event), 0);
	if (length < 0)
		return -errno;
	if (!filter || (size_t)length < NLMSG_LENGTH(sizeof(*address)) ||
	    event.header.nlmsg_len > (size_t)length)
		return 1;
	switch (event.header.nlmsg_type) {
	case RTM_NEWLINK:
	case RTM_DELLINK:
		return link_counts(&event.header, filter);
	case RTM_NEWADDR:
	case RTM_DELADDR:
		return filter->addresses((int)address->ifa_index, filter->userdata);
	default:
		return filter->namespace_id(filter->userdata);
	}
}

bool monitor_drain(struct monitor *monitor, const struct monitor_filter *filter)
{
	bool changed = monitor->overflowing;

	for (int i = 0; i < EVENTS_PER_DRAIN; i++) {
		const int r = read_event(monitor, filter);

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
