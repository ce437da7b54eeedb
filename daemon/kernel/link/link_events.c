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

static int listen_everywhere(uint32_t groups, const struct sock_fprog *filter, int *ret)
{
	CLEANUP(fd_close) int fd = netlink_listen(groups, filter);
	const int on = 1;

	if (fd < 0)
		return fd;
	if (setsockopt(fd, SOL_NETLINK, NETLINK_LISTEN_ALL_NSID, &on, sizeof(on)) < 0)
		return -errno;
	*ret = TAKE_FD(fd);
	return 0;
}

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

	return listen_everywhere(RTMGRP_LINK, &filter, ret);
}

int link_events_open_ip(int *ret)
{
	/* Keeps addresses but for link-local ones, and routes that were made by hand: a routing
	 * daemon's come in floods. */
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_H | BPF_ABS, offsetof(struct nlmsghdr, nlmsg_type)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, htons(RTM_NEWADDR), 1, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, htons(RTM_DELADDR), 0, 2),
		BPF_STMT(BPF_LD | BPF_B | BPF_ABS,
			 sizeof(struct nlmsghdr) + offsetof(struct ifaddrmsg, ifa_scope)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, RT_SCOPE_LINK, 4, 3),
		BPF_STMT(BPF_LD | BPF_B | BPF_ABS,
			 sizeof(struct nlmsghdr) + offsetof(struct rtmsg, rtm_protocol)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, RTPROT_BOOT, 1, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, RTPROT_STATIC, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, UINT32_MAX),
		BPF_STMT(BPF_RET | BPF_K, 0),
	};
	const struct sock_fprog filter = { .len = ARRAY_SIZE(code), .filter = code };

	return listen_everywhere(RTMGRP_IPV4_IFADDR | RTMGRP_IPV6_IFADDR | RTMGRP_IPV4_ROUTE |
					 RTMGRP_IPV6_ROUTE,
				 &filter, ret);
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
	struct link_event event = { .nsid = -1 };

	if (recvmsg(fd, &message, 0) < 0)
		return -errno;
	/* The host's own events come without an id. */
	origin = CMSG_FIRSTHDR(&message);
	if (origin && origin->cmsg_type == NETLINK_LISTEN_ALL_NSID)
		memcpy(&event.nsid, CMSG_DATA(origin), sizeof(event.nsid));
	if (head.message.nlmsg_type == RTM_NEWLINK) {
		event.ifindex = head.link.ifi_index;
		event.cleared = head.link.ifi_change & ~head.link.ifi_flags & IFF_UP;
	} else if (event.nsid < 0) {
		return 0;
	}
	return ARRAY_APPEND(events->items, events->count, event);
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
