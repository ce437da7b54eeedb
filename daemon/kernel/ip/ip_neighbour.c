/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/ip/ip_neighbour.h"

#include <linux/rtnetlink.h>

#include "base/array.h"
#include "base/error.h"
#include "kernel/ip/ip_message.h"
#include "kernel/netlink/message.h"

struct neighbour_reader {
	struct ip_neighbours neighbours;
	size_t kept; /* from the dump before */
};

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
	struct neighbour_reader *reader = userdata;
	struct ip_neighbour neighbour, *slot;
	const int r = ip_neighbour_parse(message, &neighbour);

	if (r < 0)
		return r == -ENOMSG ? 0 : r;
	slot = ARRAY_ADD(reader->neighbours.items, reader->neighbours.count);
	if (!slot)
		return -ENOMEM;
	*slot = neighbour;
	return 0;
}

static void discard_neighbours(void *userdata)
{
	struct neighbour_reader *reader = userdata;

	reader->neighbours.count = reader->kept;
}

static int read_table(struct netlink *netlink, int ifindex, uint8_t flags,
		      struct neighbour_reader *reader, struct error *error)
{
	const struct ndmsg header = { .ndm_flags = flags };
	const struct ip_dump dump = {
		.type = RTM_GETNEIGH,
		.header = &header,
		.header_size = sizeof(header),
		.ifindex = ifindex,
		.link_attribute = NDA_IFINDEX,
		.reply = collect_neighbour,
		.restart = discard_neighbours,
		.userdata = reader,
	};

	reader->kept = reader->neighbours.count;
	return ip_message_dump(netlink, &dump, error);
}

int ip_neighbours_read(struct netlink *netlink, int ifindex, struct ip_neighbours *ret,
		       struct error *error)
{
	struct neighbour_reader reader = { 0 };
	int r = read_table(netlink, ifindex, 0, &reader, error);

	if (r == 0)
		r = read_table(netlink, ifindex, NTF_PROXY, &reader, error);
	if (r < 0) {
		ip_neighbours_clear(&reader.neighbours);
		return error_prefix(error, r, "cannot list the neighbours");
	}
	*ret = reader.neighbours;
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

void ip_neighbours_clear(struct ip_neighbours *neighbours)
{
	free(neighbours->items);
	*neighbours = (struct ip_neighbours){ 0 };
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
