/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/link/link_events.h"

#include <arpa/inet.h>
#include <linux/filter.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <string.h>
#include <sys/socket.h>

#include "kernel/netlink/netlink.h"

#define EVENTS_PER_READ 4096

struct link_head {
	struct nlmsghdr message;
	struct ifinfomsg link;
};

int link_events_open(int *ret)
{
	/* Keeps what tells of a link that is up or has just gone down, and is not new or deleted.
	 */
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_H | BPF_ABS, offsetof(struct link_head, message.nlmsg_type)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, htons(RTM_NEWLINK), 0, 6),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct link_head, link.ifi_change)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, UINT32_MAX, 4, 0),
		BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, htonl(IFF_UP), 2, 0),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct link_head, link.ifi_flags)),
		BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, htonl(IFF_UP), 0, 1),
		BPF_STMT(BPF_RET | BPF_K, UINT32_MAX),
		BPF_STMT(BPF_RET | BPF_K, 0),
	};
	const struct sock_fprog filter = { .len = ARRAY_SIZE(code), .filter = code };
	CLEANUP(fd_close) int fd = netlink_listen(RTMGRP_LINK, &filter);
	const int on = 1;

	if (fd < 0)
		return fd;
	if (setsockopt(fd, SOL_NETLINK, NETLINK_LISTEN_ALL_NSID, &on, sizeof(on)) < 0)
		return -errno;
	*ret = TAKE_FD(fd);
	return 0;
}

static int read_event(int fd, struct link_events *events)
{
	struct link_head head = { 0 };
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int32_t))];
	struct iovec part = { &head, sizeof(head) };
	struct msghdr message = { .msg_iov = &part,
				  .msg_iovlen = 1,
				  .msg_control = control,
				  .msg_controllen = sizeof(control) };
	const struct cmsghdr *origin;
	struct link_event *event;

	if (recvmsg(fd, &message, 0) < 0)
		return -errno;
	/* The host's own events come without an id. */
	origin = CMSG_FIRSTHDR(&message);
	if (!origin || origin->cmsg_type != NETLINK_LISTEN_ALL_NSID)
		return 0;
	event = ARRAY_ADD(events->items, events->count);
	if (!event)
		return -ENOMEM;
	memcpy(&event->nsid, CMSG_DATA(origin), sizeof(event->nsid));
	event->ifindex = head.link.ifi_index;
	event->cleared = head.link.ifi_change & ~head.link.ifi_flags & IFF_UP;
	return 0;
}

static int compare(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct link_event));
}

void link_events_read(int fd, struct link_events *events)
{
	int r = 0;

	for (int i = 0; i < EVENTS_PER_READ && r != -EAGAIN; i++) {
		r = read_event(fd, events);
		events->incomplete |= r < 0 && r != -EAGAIN;
	}
	/* After it has reported an overflow, the kernel drops in silence until the queue is empty.
	 */
	events->incomplete |= r != -EAGAIN;
	ARRAY_SORT(events->items, events->count, compare);
}

bool link_events_contain(const struct link_events *events, struct link_event event)
{
	return ARRAY_SEARCH(&event, events->items, events->count, compare);
}
