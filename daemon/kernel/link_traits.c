/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/link_traits.h"

#include <linux/rtnetlink.h>
#include <netlink/attr.h>
#include <netlink/msg.h>

#include "base/array.h"
#include "base/error.h"
#include "base/text.h"
#include "kernel/link_message.h"
#include "kernel/netlink.h"

/* IFLA_NETNS_IMMUTABLE, which is newer than the oldest headers that we build with. */
#define ATTRIBUTE_NETNS_IMMUTABLE 67
#define DUMP_ATTEMPTS 32

/* Steps over a prefix and its number, if they are there. */
static const char *skip_numbered(const char *text, const char *prefix)
{
	const char *number = text_after(text, prefix);
	const size_t digits = number ? strspn(number, "0123456789") : 0;

	return digits > 0 ? number + digits : text;
}

/* The kernel names these ports [cN]pfN[vfN|sfN], and physical ones pN[sN]. */
static bool is_representor(const struct nlattr *port_name)
{
	char name[32];
	const char *pf, *rest;

	TEXT_FORMAT(name, "%.*s", nla_len(port_name), (const char *)nla_data(port_name));
	pf = skip_numbered(name, "c");
	rest = skip_numbered(pf, "pf");
	return rest != pf && (!*skip_numbered(rest, "vf") || !*skip_numbered(rest, "sf"));
}

int link_trait_parse(struct nlmsghdr *message, struct link_trait *ret)
{
	const struct ifinfomsg *header = nlmsg_data(message);
	const struct nlattr *immutable, *port_name;

	if (message->nlmsg_type != RTM_NEWLINK || !nlmsg_valid_hdr(message, sizeof(*header)))
		return -EBADMSG;
	immutable = nlmsg_find_attr(message, sizeof(*header), ATTRIBUTE_NETNS_IMMUTABLE);
	port_name = nlmsg_find_attr(message, sizeof(*header), IFLA_PHYS_PORT_NAME);
	*ret = (struct link_trait){
		.ifindex = header->ifi_index,
		.immovable = immutable && nla_len(immutable) >= 1 && nla_get_u8(immutable),
		.representor = port_name && is_representor(port_name),
	};
	return 0;
}

static int add_reply(struct nlmsghdr *message, void *userdata)
{
	struct link_traits *traits = userdata;
	struct link_trait *trait = ARRAY_ADD(traits->items, traits->count);

	return trait ? link_trait_parse(message, trait) : -ENOMEM;
}

static int request(struct netlink *netlink, uint16_t flags, int ifindex, struct link_traits *traits,
		   struct error *error)
{
	CLEANUP(netlink_message_free) struct nl_msg *message = link_query(flags, ifindex, 0);

	if (!message)
		return error_no_memory(error);
	return netlink_call(netlink, message, add_reply, traits, error);
}

int link_traits_add(struct netlink *netlink, int ifindex, struct link_traits *traits,
		    struct error *error)
{
	const int r = request(netlink, 0, ifindex, traits, error);

	if (r < 0 && r != -ENODEV)
		return error_prefix(error, r, "cannot read link %d", ifindex);
	return 0;
}

int link_traits_add_all(struct netlink *netlink, struct link_traits *traits, struct error *error)
{
	const size_t count = traits->count;
	int r = -EINTR;

	for (int attempt = 0; r == -EINTR && attempt < DUMP_ATTEMPTS; attempt++) {
		traits->count = count;
		r = request(netlink, NLM_F_DUMP, 0, traits, error);
	}
	return r < 0 ? error_prefix(error, r, "cannot list the links") : 0;
}

void link_traits_clear(struct link_traits *traits)
{
	free(traits->items);
	*traits = (struct link_traits){ 0 };
}
