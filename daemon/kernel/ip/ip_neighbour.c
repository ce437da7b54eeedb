/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/ip/ip_neighbour.h"

#include <linux/rtnetlink.h>

#include "base/error.h"
#include "kernel/ip/ip_message.h"
#include "kernel/netlink/message.h"

int ip_neighbour_parse(struct nlmsghdr *message, struct ip_neighbour *ret)
{
	const struct ndmsg *header = nlmsg_data(message);
	struct nlattr *attributes[NDA_MAX + 1];
	struct ip_neighbour neighbour = { 0 };
	const int r = ip_message_parse(message, RTM_NEWNEIGH, sizeof(*header), attributes, NDA_MAX);

	if (r < 0)
		return r;
	if ((header->ndm_family != AF_INET && header->ndm_family != AF_INET6) ||
	    !(header->ndm_state & NUD_PERMANENT || header->ndm_flags & NTF_PROXY))
		return -ENOMSG;
	neighbour.flags = header->ndm_flags & (NTF_PROXY | NTF_ROUTER);
	if (!attributes[NDA_DST] ||
	    !netlink_get_ip(attributes[NDA_DST], header->ndm_family, &neighbour.ip) ||
	    !netlink_get(attributes[NDA_PROTOCOL], &neighbour.protocol, sizeof(uint8_t)) ||
	    !netlink_get_hwaddr(attributes[NDA_LLADDR], &neighbour.mac))
		return -EBADMSG;
	*ret = neighbour;
	return 0;
}

static int collect_neighbour(struct nlmsghdr *message, void *userdata)
{
	struct ip_neighbours *neighbours = userdata;
	struct ip_neighbour neighbour;
	const int r = ip_neighbour_parse(message, &neighbour);

	return r < 0 ? r : ARRAY_APPEND(neighbours->items, neighbours->count, neighbour);
}

int ip_neighbours_read(struct netlink *netlink, int ifindex, struct ip_neighbours *ret,
		       struct error *error)
{
	CLEANUP(ip_neighbours_clear) struct ip_neighbours neighbours = { 0 };
	struct ndmsg header = { 0 };
	/* The kernel never marks this dump as interrupted. */
	const struct ip_dump dump = {
		.type = RTM_GETNEIGH,
		.header = &header,
		.header_size = sizeof(header),
		.ifindex = ifindex,
		.link_attribute = NDA_IFINDEX,
		.reply = collect_neighbour,
		.userdata = &neighbours,
	};
	int r = ip_message_dump(netlink, &dump, error);

	/* Proxy entries have a table of their own. */
	header.ndm_flags = NTF_PROXY;
	if (r == 0)
		r = ip_message_dump(netlink, &dump, error);
	if (r < 0)
		return error_prefix(error, r, "cannot list the neighbours");
	*ret = TAKE_STRUCT(neighbours);
	return 0;
}

bool ip_neighbours_contain(const struct ip_neighbours *neighbours,
			   const struct ip_neighbour *neighbour)
{
	for (size_t i = 0; i < neighbours->count; i++) {
		const struct ip_neighbour *other = &neighbours->items[i];

		if (ip_equal(&other->ip, &neighbour->ip) &&
		    hwaddr_equal(&other->mac, &neighbour->mac) &&
		    !((other->flags ^ neighbour->flags) & NTF_PROXY))
			return true;
	}
	return false;
}

int ip_neighbour_add(struct netlink *netlink, int ifindex, const struct ip_neighbour *neighbour,
		     struct error *error)
{
	const struct ndmsg header = {
		.ndm_family = neighbour->ip.family,
		.ndm_ifindex = ifindex,
		.ndm_state = NUD_PERMANENT,
		.ndm_flags = neighbour->flags,
	};
	struct nl_msg *message = netlink_message(RTM_NEWNEIGH, NLM_F_CREATE | NLM_F_REPLACE,
						 &header, sizeof(header));
	int r;

	netlink_put_ip(&message, NDA_DST, &neighbour->ip);
	if (neighbour->mac.length)
		netlink_put(&message, NDA_LLADDR, neighbour->mac.bytes, neighbour->mac.length);
	if (neighbour->protocol)
		netlink_put(&message, NDA_PROTOCOL, &neighbour->protocol, sizeof(uint8_t));
	r = netlink_send(netlink, message, NULL, NULL, error);
	if (r < 0)
		return error_prefix(error, r, "cannot add the neighbour %s",
				    ip_text(&neighbour->ip).text);
	return 0;
}
