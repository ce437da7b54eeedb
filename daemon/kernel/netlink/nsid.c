/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/netlink/nsid.h"

#include <fcntl.h>
#include <linux/net_namespace.h>
#include <linux/rtnetlink.h>

#include "base/error.h"
#include "kernel/netlink/message.h"
#include "kernel/ns/netns.h"

static int take_nsid(struct nlmsghdr *message, void *userdata)
{
	const struct nlattr *nsid;

	if (!nlmsg_valid_hdr(message, NLMSG_ALIGN(sizeof(struct rtgenmsg))))
		return -EBADMSG;
	nsid = nlmsg_find_attr(message, sizeof(struct rtgenmsg), NETNSA_NSID);
	if (!nsid || nla_len(nsid) < (int)sizeof(int32_t))
		return -EBADMSG;
	*(int32_t *)userdata = nla_get_s32(nsid);
	return 0;
}

static int add_nsid(struct nlmsghdr *message, void *userdata)
{
	struct nsids *nsids = userdata;
	int32_t *nsid = ARRAY_ADD(nsids->items, nsids->count);

	return nsid ? take_nsid(message, nsid) : -ENOMEM;
}

static struct nl_msg *new_request(uint16_t type, uint16_t flags)
{
	const struct rtgenmsg header = { .rtgen_family = AF_UNSPEC };

	return netlink_message(type, flags, &header, sizeof(header));
}

int nsids_list(struct netlink *netlink, struct nsids *ret, struct error *error)
{
	CLEANUP(nsids_clear) struct nsids nsids = { 0 };
	const int r = netlink_send(netlink, new_request(RTM_GETNSID, NLM_F_DUMP), add_nsid, &nsids,
				   error);

	if (r < 0)
		return error_prefix(error, r, "cannot list the peer namespaces");
	*ret = TAKE_STRUCT(nsids);
	return 0;
}

int nsid_of(struct netlink *netlink, int netns_fd, int32_t *ret, struct error *error)
{
	struct nl_msg *message = new_request(RTM_GETNSID, 0);
	int32_t nsid = -1;
	int r;

	netlink_put_u32(&message, NETNSA_FD, netns_fd);
	r = netlink_send(netlink, message, take_nsid, &nsid, error);
	if (r < 0)
		return error_prefix(error, r, "cannot read the id of a namespace");
	*ret = nsid;
	return 0;
}

int nsid_of_own(struct netlink *netlink, int32_t *ret, struct error *error)
{
	CLEANUP(fd_close) int host_fd = -1;

	if (netlink_netns_fd(netlink) >= 0)
		return nsid_of(netlink, netlink_netns_fd(netlink), ret, error);
	host_fd = open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC);
	if (host_fd < 0)
		return error_errno(error, -errno, "cannot open the host's namespace");
	return nsid_of(netlink, host_fd, ret, error);
}

/* The kernel refuses one that has an id already, or has just ended. */
int nsid_assign(struct netlink *netlink, int netns_fd)
{
	struct nl_msg *message = new_request(RTM_NEWNSID, 0);

	netlink_put_u32(&message, NETNSA_FD, netns_fd);
	netlink_put_u32(&message, NETNSA_NSID, NETNSA_NSID_NOT_ASSIGNED);
	if (!message)
		return -ENOMEM;
	netlink_send(netlink, message, NULL, NULL, NULL);
	return 0;
}

static int assign_nsid(int netns_fd, void *userdata)
{
	return nsid_assign(userdata, netns_fd);
}

int nsids_assign_visible(struct netlink *netlink, struct error *error)
{
	const int r = netns_each_visible(assign_nsid, netlink);

	return r < 0 ? error_errno(error, r, "cannot look through the namespaces") : 0;
}
