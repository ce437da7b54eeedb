/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/netlink/netlink.h"

#include <linux/filter.h>
#include <netlink/attr.h>
#include <netlink/msg.h>
#include <string.h>
#include <sys/socket.h>

#include "base/error.h"
#include "kernel/netlink/tape.h"
#include "kernel/ns/netns.h"

/* The kernel fills a dump's datagrams up to the size of the reads that it has seen. */
#define DATAGRAM_SIZE_MIN ((size_t)32 * 1024)
#define DATAGRAM_SIZE_MAX ((size_t)16 * 1024 * 1024)
/* An ACK is dropped if the reply before it, such as a long VF list, has filled the queue. */
#define QUEUE_SIZE (2 * 1024 * 1024)
#define ERRNO_MAX 4095

/* The socket is a plain one because libnl's own sending and receiving lose the errno. */
struct netlink {
	int fd;
	int netns_fd;
	int protocol;
	uint32_t sequence;
	bool interrupted;
	void *datagram;
	size_t capacity;
};

struct call {
	uint32_t sequence;
	int (*reply)(struct nlmsghdr *message, void *userdata);
	void *userdata;
	struct error *error;
	int result;
	bool interrupted;
	bool done;
};

static int make_socket(void *userdata)
{
	struct netlink *netlink = userdata;

	netlink->fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, netlink->protocol);
	return netlink->fd < 0 ? -errno : 0;
}

static int set_option(int fd, int level, int option, int value)
{
	return setsockopt(fd, level, option, &value, sizeof(value)) < 0 ? -errno : 0;
}

/* Without the privilege, it grows only up to the host's limit. */
int netlink_grow_queue(int fd, int size)
{
	return set_option(fd, SOL_SOCKET, SO_RCVBUFFORCE, size) < 0
		       ? set_option(fd, SOL_SOCKET, SO_RCVBUF, size)
		       : 0;
}

int netlink_listen(uint32_t groups, const struct sock_fprog *filter)
{
	const struct sockaddr_nl address = { .nl_family = AF_NETLINK, .nl_groups = groups };
	CLEANUP(fd_close)
	int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_ROUTE);

	if (fd < 0 ||
	    (filter && setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, filter, sizeof(*filter)) < 0) ||
	    bind(fd, (const struct sockaddr *)&address, sizeof(address)) < 0)
		return -errno;
	netlink_grow_queue(fd, NETLINK_EVENT_QUEUE_SIZE);
	return TAKE_FD(fd);
}

static int configure_socket(int fd)
{
	const struct sockaddr_nl kernel = { .nl_family = AF_NETLINK };
	int r;

	r = set_option(fd, SOL_NETLINK, NETLINK_EXT_ACK, 1);
	if (r >= 0)
		r = set_option(fd, SOL_NETLINK, NETLINK_CAP_ACK, 1);
	if (r >= 0)
		r = netlink_grow_queue(fd, QUEUE_SIZE);
	if (r < 0)
		return r;

	/* Once it is connected, no process in the namespace can send to it in the kernel's place.
	 */
	return connect(fd, (const struct sockaddr *)&kernel, sizeof(kernel)) < 0 ? -errno : 0;
}

int netlink_open(int netns_fd, int protocol, struct netlink **ret)
{
	CLEANUP(netlink_free) struct netlink *netlink = malloc(sizeof(*netlink));
	int r;

	if (!netlink)
		return -ENOMEM;
	*netlink = (struct netlink){ .fd = -1, .netns_fd = netns_fd, .protocol = protocol };

	r = netns_run(netns_fd, make_socket, netlink);
	if (r < 0)
		return r;
	r = configure_socket(netlink->fd);
	if (r < 0)
		return r;

	*ret = TAKE_PTR(netlink);
	return 0;
}

void netlink_trim(struct netlink *netlink)
{
	if (!netlink)
		return;
	pointer_free(&netlink->datagram);
	netlink->capacity = 0;
}

void netlink_free(struct netlink **netlink)
{
	if (!*netlink)
		return;
	fd_close(&(*netlink)->fd);
	free((*netlink)->datagram);
	pointer_free(netlink);
}

int netlink_netns_fd(const struct netlink *netlink)
{
	return netlink->netns_fd;
}

/* Where the attributes of a status message begin in its payload. */
static size_t status_size(const struct nlmsghdr *message, size_t length)
{
	const struct nlmsgerr *ack = nlmsg_data(message);

	if (message->nlmsg_type == NLMSG_DONE)
		return sizeof(int);
	if (length < sizeof(*ack) || message->nlmsg_flags & NLM_F_CAPPED)
		return sizeof(*ack);
	return ack->msg.nlmsg_len > length ? length : sizeof(int) + NLMSG_ALIGN(ack->msg.nlmsg_len);
}

int netlink_parse_status(const struct nlmsghdr *message, struct error *error)
{
	const size_t length = nlmsg_datalen(message);
	const char *payload = nlmsg_data(message);
	const struct nlattr *text = NULL;
	size_t offset;
	int code;

	if (length < sizeof(code) && message->nlmsg_type == NLMSG_DONE)
		return 0;
	if (length < sizeof(code))
		return error_set(error, -EBADMSG, "the kernel's ACK is cut short");
	memcpy(&code, payload, sizeof(code));
	if (code >= 0)
		return 0;
	if (code < -ERRNO_MAX)
		return error_set(error, -EBADMSG, "the kernel's ACK holds no errno");

	offset = status_size(message, length);
	if (message->nlmsg_flags & NLM_F_ACK_TLVS && offset < length)
		text = nla_find((const void *)(payload + offset), length - offset,
				NLMSGERR_ATTR_MSG);
	if (!text)
		return error_set(error, code, "%s", strerror(-code));
	return error_set(error, code, "%s (%.*s)", strerror(-code), nla_len(text),
			 (const char *)nla_data(text));
}

static int send_request(struct netlink *netlink, struct nlmsghdr *request)
{
	request->nlmsg_flags |= NLM_F_REQUEST | NLM_F_ACK;
	request->nlmsg_seq = ++netlink->sequence;
	while (send(netlink->fd, request, request->nlmsg_len, 0) < 0)
		if (errno != EINTR)
			return -errno;
	return 0;
}

static int receive(int fd, void *bytes, size_t size, int flags)
{
	ssize_t length;

	do
		length = recv(fd, bytes, size, flags);
	while (length < 0 && errno == EINTR);
	return length < 0 ? -errno : (int)length;
}

/* Returns the datagram's length. */
static int receive_datagram(struct netlink *netlink)
{
	const int length = receive(netlink->fd, NULL, 0, MSG_PEEK | MSG_TRUNC);
	size_t size;

	if (length < 0)
		return length;
	size = (size_t)length < DATAGRAM_SIZE_MIN ? DATAGRAM_SIZE_MIN : (size_t)length;
	if (size > DATAGRAM_SIZE_MAX)
		return -EMSGSIZE;
	if (size > netlink->capacity) {
		void *larger = realloc(netlink->datagram, size);

		if (!larger)
			return -ENOMEM;
		netlink->datagram = larger;
		netlink->capacity = size;
	}
	return receive(netlink->fd, netlink->datagram, netlink->capacity, 0);
}

/* After a failed reply the rest is still read: a socket takes no new dump while one is open. */
static void dispatch(struct call *call, struct nlmsghdr *message)
{
	if (message->nlmsg_seq != call->sequence)
		return;
	if (message->nlmsg_flags & NLM_F_DUMP_INTR)
		call->interrupted = true;

	if (message->nlmsg_type == NLMSG_ERROR || message->nlmsg_type == NLMSG_DONE) {
		call->done = true;
		if (call->result == 0)
			call->result = netlink_parse_status(message, call->error);
		tape_add_result(netlink_parse_status(message, NULL));
	} else if (message->nlmsg_type != NLMSG_NOOP && call->reply && call->result == 0) {
		const int r = call->reply(message, call->userdata);

		tape_add_reply(message);
		if (r < 0)
			call->result = error_errno(call->error, r, "cannot use the kernel's reply");
	}
}

int netlink_call(struct netlink *netlink, struct nl_msg *message,
		 int (*reply)(struct nlmsghdr *message, void *userdata), void *userdata,
		 struct error *error)
{
	struct call call = { .reply = reply, .userdata = userdata, .error = error };
	int r;

	tape_add_request(netlink->protocol, netlink->netns_fd >= 0, nlmsg_hdr(message));
	r = send_request(netlink, nlmsg_hdr(message));
	if (r < 0)
		return error_errno(error, r, "cannot send to the kernel");
	call.sequence = netlink->sequence;

	while (!call.done) {
		int left = receive_datagram(netlink);

		if (left < 0)
			return error_errno(error, left, "cannot read the kernel's reply");
		for (struct nlmsghdr *next = netlink->datagram; !call.done && nlmsg_ok(next, left);
		     next = nlmsg_next(next, &left))
			dispatch(&call, next);
	}
	netlink->interrupted = call.interrupted;
	return call.result;
}

/* For this call alone: a strict socket refuses requests that the kernel otherwise takes. */
int netlink_call_filtered(struct netlink *netlink, struct nl_msg *message,
			  int (*reply)(struct nlmsghdr *message, void *userdata), void *userdata,
			  struct error *error)
{
	int r = set_option(netlink->fd, SOL_NETLINK, NETLINK_GET_STRICT_CHK, 1);

	if (r < 0)
		return error_errno(error, r, "cannot have the kernel filter its reply");
	r = netlink_call(netlink, message, reply, userdata, error);
	set_option(netlink->fd, SOL_NETLINK, NETLINK_GET_STRICT_CHK, 0);
	return r;
}

bool netlink_was_interrupted(const struct netlink *netlink)
{
	return netlink->interrupted;
}
