/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/link/link_message.h"

#include <errno.h>
#include <linux/if.h>
#include <linux/rtnetlink.h>

#include "kernel/link/link.h"
#include "kernel/netlink/message.h"

static const struct nla_policy link_policy[IFLA_MAX + 1] = {
	[IFLA_MTU] = { .type = NLA_U32 },
	[IFLA_MASTER] = { .type = NLA_U32 },
	[IFLA_LINK] = { .type = NLA_U32 },
	[IFLA_LINK_NETNSID] = { .type = NLA_U32 },
};

struct nl_msg *link_request(uint16_t type, uint16_t flags, int ifindex)
{
	const struct ifinfomsg header = { .ifi_family = AF_UNSPEC, .ifi_index = ifindex };

	return netlink_message(type, flags, &header, sizeof(header));
}

struct nl_msg *link_query(uint16_t flags, int ifindex, uint32_t filter)
{
	struct nl_msg *message = link_request(RTM_GETLINK, flags, ifindex);

	netlink_put_u32(&message, IFLA_EXT_MASK, filter | RTEXT_FILTER_SKIP_STATS);
	return message;
}

const struct ifinfomsg *link_reply_header(const struct nlmsghdr *message)
{
	if (message->nlmsg_type != RTM_NEWLINK ||
	    message->nlmsg_len < NLMSG_LENGTH(sizeof(struct ifinfomsg)))
		return NULL;
	return nlmsg_data(message);
}

static int parse_altnames(const struct nlattr *list, struct strv *altnames)
{
	struct nlattr *item;
	int left;

	nla_for_each_nested(item, list, left) {
		char name[ALTIFNAMSIZ];
		int r;

		if (nla_type(item) != IFLA_ALT_IFNAME)
			continue;
		r = netlink_get_text(item, name, sizeof(name)) ? strv_add(altnames, name)
							       : -EBADMSG;
		if (r < 0)
			return r;
	}
	return 0;
}

static int parse_names(struct nlattr *const *table, struct link *link)
{
	const struct nlattr *kind = netlink_nested(table[IFLA_LINKINFO], IFLA_INFO_KIND);

	if (!netlink_get_text(table[IFLA_IFNAME], link->name, sizeof(link->name)) ||
	    link->name[0] == '\0' || !netlink_get_text(kind, link->kind, sizeof(link->kind)))
		return -EBADMSG;
	/* A name this long is no PCI address, and must not hide the other links of a list. */
	(void)netlink_get_text(table[IFLA_PARENT_DEV_NAME], link->parent, sizeof(link->parent));
	return table[IFLA_PROP_LIST] ? parse_altnames(table[IFLA_PROP_LIST], &link->altnames) : 0;
}

static uint32_t number_or(const struct nlattr *attribute, uint32_t absent)
{
	return attribute ? nla_get_u32(attribute) : absent;
}

int link_parse(const struct nlmsghdr *message, struct link *ret)
{
	const struct ifinfomsg *header = link_reply_header(message);
	struct nlattr *table[IFLA_MAX + 1];
	struct link link;
	int r;

	if (!header || header->ifi_index <= 0 ||
	    nlmsg_parse((struct nlmsghdr *)message, sizeof(*header), table, IFLA_MAX, link_policy) <
		    0)
		return -EBADMSG;

	link = (struct link){
		.ifindex = header->ifi_index,
		.type = header->ifi_type,
		.flags = header->ifi_flags,
		.mtu = number_or(table[IFLA_MTU], 0),
		/* Many drivers leave the carrier on while the link is down. */
		.carrier = header->ifi_flags & IFF_LOWER_UP,
		.master = (int)number_or(table[IFLA_MASTER], 0),
		.lower = (int)number_or(table[IFLA_LINK], 0),
		.lower_nsid = (int32_t)number_or(table[IFLA_LINK_NETNSID], UINT32_MAX),
	};
	if (!netlink_get_hwaddr(table[IFLA_ADDRESS], &link.mac) ||
	    !netlink_get_hwaddr(table[IFLA_BROADCAST], &link.broadcast))
		return -EBADMSG;
	r = parse_names(table, &link);
	if (r < 0) {
		link_clear(&link);
		return r;
	}
	*ret = link;
	return 0;
}
