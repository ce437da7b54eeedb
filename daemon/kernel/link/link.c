/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/link/link.h"

#include <fcntl.h>
#include <linux/if.h>
#include <linux/rtnetlink.h>
#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/error.h"
#include "kernel/netlink/message.h"

#define LIST_ATTEMPTS 3

void links_clear(struct links *links)
{
	for (size_t i = 0; i < links->count; i++)
		link_clear(&links->items[i]);
	free(links->items);
	*links = (struct links){ 0 };
}

static struct link *find_link(const struct links *links, int ifindex)
{
	for (size_t i = 0; i < links->count; i++)
		if (links->items[i].ifindex == ifindex)
			return &links->items[i];
	return NULL;
}

static int add_link(struct nlmsghdr *message, void *userdata)
{
	struct links *links = userdata;
	struct link *link = ARRAY_ADD(links->items, links->count);

	return link ? link_parse(message, link) : -ENOMEM;
}

static int compare_ages(const void *a, const void *b)
{
	const struct link *left = *(struct link *const *)a, *right = *(struct link *const *)b;

	if (left->ifindex != right->ifindex)
		return left->ifindex < right->ifindex ? -1 : 1;
	return (left > right) - (left < right);
}

/* Of a link that is listed several times, keeps the last. */
static int drop_repeats(struct links *links)
{
	CLEANUP(pointer_free) struct link **sorted = calloc(links->count + 1, sizeof(*sorted));
	size_t kept = 0;

	if (!sorted)
		return -ENOMEM;
	for (size_t i = 0; i < links->count; i++)
		sorted[i] = &links->items[i];
	qsort(sorted, links->count, sizeof(*sorted), compare_ages);
	for (size_t i = 1; i < links->count; i++)
		if (sorted[i - 1]->ifindex == sorted[i]->ifindex)
			link_clear(sorted[i - 1]);
	for (size_t i = 0; i < links->count; i++)
		if (links->items[i].ifindex)
			links->items[kept++] = links->items[i];
	links->count = kept;
	return 0;
}

/* An id of -1 means the socket's own namespace. */
static struct nl_msg *query(uint16_t flags, int32_t nsid, int ifindex)
{
	struct nl_msg *message = link_query(flags, ifindex, 0);

	if (nsid >= 0)
		netlink_put_u32(&message, IFLA_TARGET_NETNSID, nsid);
	return message;
}

/* If every dump is interrupted, the list is of the links that any of them had. */
static int dump_links(struct netlink *netlink, int32_t nsid, struct links *ret, struct error *error)
{
	CLEANUP(links_clear) struct links links = { .interrupted = true };

	for (int attempt = 0; attempt < LIST_ATTEMPTS && links.interrupted; attempt++) {
		const size_t before = links.count;
		const int r =
			netlink_send(netlink, query(NLM_F_DUMP, nsid, 0), add_link, &links, error);

		if (r < 0)
			return r;
		links.interrupted = netlink_was_interrupted(netlink);
		for (size_t i = 0; !links.interrupted && i < before; i++)
			link_clear(&links.items[i]);
		if ((links.interrupted || before > 0) && drop_repeats(&links) < 0)
			return error_no_memory(error);
	}
	*ret = TAKE_STRUCT(links);
	return 0;
}

int link_list(struct netlink *netlink, struct links *ret, struct error *error)
{
	const int r = dump_links(netlink, -1, ret, error);

	return r < 0 ? error_prefix(error, r, "cannot list the links") : 0;
}

int link_list_peer(struct netlink *netlink, int32_t nsid, struct links *ret, struct error *error)
{
	const int r = dump_links(netlink, nsid, ret, error);

	return r < 0 ? error_prefix(error, r, "cannot list the links of namespace %d", nsid) : 0;
}

static int keep_link(struct nlmsghdr *message, void *userdata)
{
	link_clear(userdata);
	return link_parse(message, userdata);
}

static int get_link(struct netlink *netlink, struct nl_msg *message, struct link *ret,
		    struct error *error)
{
	CLEANUP(link_clear) struct link link = { 0 };
	int r = netlink_send(netlink, message, keep_link, &link, error);

	if (r >= 0 && link.ifindex == 0)
		r = error_set(error, -EBADMSG, "the kernel sent no reply");
	if (r < 0)
		return r;
	*ret = TAKE_STRUCT(link);
	return 0;
}

int link_get(struct netlink *netlink, int ifindex, struct link *ret, struct error *error)
{
	int r;

	if (ifindex <= 0)
		return error_errno(error, -ENODEV, "cannot read link %d", ifindex);
	r = get_link(netlink, query(0, -1, ifindex), ret, error);
	return r < 0 ? error_prefix(error, r, "cannot read link %d", ifindex) : 0;
}

int links_confirm(struct netlink *netlink, int ifindex, struct links *links, struct error *error)
{
	struct link link;
	int r;

	if (!links->interrupted || find_link(links, ifindex))
		return 0;
	r = link_get(netlink, ifindex, &link, error);
	if (r < 0)
		return r == -ENODEV ? 0 : r;
	if (ARRAY_APPEND(links->items, links->count, link) < 0) {
		link_clear(&link);
		return error_no_memory(error);
	}
	return 0;
}

int link_get_peer(struct netlink *netlink, int32_t nsid, int ifindex, struct link *ret,
		  struct error *error)
{
	const int r = get_link(netlink, query(0, nsid, ifindex), ret, error);

	return r < 0 ? error_prefix(error, r, "cannot read link %d of namespace %d", ifindex, nsid)
		     : 0;
}

int link_get_by_name(struct netlink *netlink, const char *name, struct link *ret,
		     struct error *error)
{
	const size_t length = strlen(name);
	struct nl_msg *message;
	int r;

	if (length == 0 || length >= ALTIFNAMSIZ)
		return error_errno(error, -ENODEV, "cannot read link %s", name);
	message = link_query(0, 0, 0);
	netlink_put_text(&message, length < IFNAMSIZ ? IFLA_IFNAME : IFLA_ALT_IFNAME, name);
	r = get_link(netlink, message, ret, error);
	return r < 0 ? error_prefix(error, r, "cannot read link %s", name) : 0;
}

/* Frees the message. */
static int change_link(struct netlink *netlink, int ifindex, struct nl_msg *message,
		       struct error *error)
{
	if (ifindex > 0)
		return netlink_send(netlink, message, NULL, NULL, error);
	/* Without an index the kernel would take a new name as the link to change. */
	netlink_message_free(&message);
	return error_set(error, -ENODEV, "%s", strerror(ENODEV));
}

static bool exists(struct netlink *netlink, int ifindex)
{
	CLEANUP(link_clear) struct link link = { 0 };

	return link_get(netlink, ifindex, &link, NULL) == 0;
}

int link_ask_driver(struct netlink *netlink, int ifindex, struct nl_msg *request,
		    struct error *error)
{
	CLEANUP(netlink_message_free) struct nl_msg *message = request;
	const uint64_t deadline_usec = clock_now_usec() + LINK_RESET_USEC;
	int r;

	if (!message || ifindex <= 0)
		return change_link(netlink, ifindex, TAKE_PTR(message), error);
	do
		r = netlink_call(netlink, message, NULL, NULL, error);
	while (link_may_be_resetting(r) && (r != -ENODEV || exists(netlink, ifindex)) &&
	       clock_pause_before(deadline_usec));
	return r;
}

static int ask_driver_for(struct netlink *netlink, int ifindex, int type, const void *value,
			  size_t size, struct error *error)
{
	struct nl_msg *message = link_request(RTM_SETLINK, 0, ifindex);

	netlink_put(&message, type, value, size);
	return link_ask_driver(netlink, ifindex, message, error);
}

int link_set_attribute(struct netlink *netlink, int ifindex, int type, const void *value,
		       size_t size, struct error *error)
{
	struct nl_msg *message = link_request(RTM_SETLINK, 0, ifindex);

	netlink_put(&message, type, value, size);
	return change_link(netlink, ifindex, message, error);
}

static int change_flags(struct netlink *netlink, int ifindex, uint32_t mask, uint32_t flags,
			struct error *error)
{
	const struct ifinfomsg header = { .ifi_index = ifindex,
					  .ifi_flags = flags,
					  .ifi_change = mask };

	return link_ask_driver(netlink, ifindex,
			       netlink_message(RTM_SETLINK, 0, &header, sizeof(header)), error);
}

int link_add_flags(struct netlink *netlink, int ifindex, uint32_t flags, struct error *error)
{
	return change_flags(netlink, ifindex, flags, flags, error);
}

int link_set_up(struct netlink *netlink, int ifindex, bool up, struct error *error)
{
	const int r = change_flags(netlink, ifindex, IFF_UP, up ? IFF_UP : 0, error);

	return r < 0 ? error_prefix(error, r, "cannot set the link %s", up ? "up" : "down") : 0;
}

int link_set_mtu(struct netlink *netlink, int ifindex, uint32_t mtu, struct error *error)
{
	const int r = ask_driver_for(netlink, ifindex, IFLA_MTU, &mtu, sizeof(mtu), error);

	return r < 0 ? error_prefix(error, r, "cannot set the MTU to %u", mtu) : 0;
}

int link_set_mac(struct netlink *netlink, int ifindex, const struct hwaddr *mac,
		 struct error *error)
{
	const int r =
		ask_driver_for(netlink, ifindex, IFLA_ADDRESS, mac->bytes, mac->length, error);

	return r < 0 ? error_prefix(error, r, "cannot set the MAC to %s", hwaddr_text(mac).text)
		     : 0;
}

int link_rename(struct netlink *netlink, int ifindex, const char *name, struct error *error)
{
	int r;

	if (!link_name_is_valid(name))
		return error_errno(error, -EINVAL, "cannot rename the link to %s", name);
	r = link_set_attribute(netlink, ifindex, IFLA_IFNAME, name, strlen(name) + 1, error);
	return r < 0 ? error_prefix(error, r, "cannot rename the link to %s", name) : 0;
}

int link_move(struct netlink *netlink, int ifindex, int netns_fd, const char *name,
	      struct error *error)
{
	CLEANUP(fd_close) int host_fd = -1;
	struct nl_msg *message;
	int r;

	if (!link_name_is_valid(name))
		return error_errno(error, -EINVAL, "cannot move the link as %s", name);
	if (netns_fd < 0) {
		host_fd = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);
		if (host_fd < 0)
			return error_errno(error, -errno, "cannot open the host's namespace");
		netns_fd = host_fd;
	}
	message = link_request(RTM_SETLINK, 0, ifindex);
	netlink_put_u32(&message, IFLA_NET_NS_FD, netns_fd);
	netlink_put_text(&message, IFLA_IFNAME, name);
	r = change_link(netlink, ifindex, message, error);
	return r < 0 ? error_prefix(error, r, "cannot move the link as %s", name) : 0;
}

static int change_altname(struct netlink *netlink, uint16_t type, int ifindex, const char *name,
			  struct error *error)
{
	struct nl_msg *message;
	struct nlattr *list;

	if (strlen(name) >= ALTIFNAMSIZ)
		return error_set(error, -EINVAL, "it is too long");
	message = link_request(type, 0, ifindex);
	list = netlink_nest_start(&message, IFLA_PROP_LIST | NLA_F_NESTED);
	netlink_put_text(&message, IFLA_ALT_IFNAME, name);
	netlink_nest_end(&message, list);
	return change_link(netlink, ifindex, message, error);
}

int link_add_altname(struct netlink *netlink, int ifindex, const char *name, struct error *error)
{
	const int r = change_altname(netlink, RTM_NEWLINKPROP, ifindex, name, error);

	return r < 0 ? error_prefix(error, r, "cannot add the altname %s", name) : 0;
}

int link_remove_altname(struct netlink *netlink, int ifindex, const char *name, struct error *error)
{
	const int r = change_altname(netlink, RTM_DELLINKPROP, ifindex, name, error);

	return r < 0 ? error_prefix(error, r, "cannot remove the altname %s", name) : 0;
}
