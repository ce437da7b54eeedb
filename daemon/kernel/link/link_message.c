/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/link/link_message.h"

#include <errno.h>
#include <linux/if.h>
#include <linux/if_bonding.h>
#include <linux/rtnetlink.h>

#include "kernel/netlink/message.h"
#include "base/array.h"
#include "base/text.h"

/* IFLA_NETNS_IMMUTABLE, which is newer than the oldest headers that we build with. */
#define ATTRIBUTE_NETNS_IMMUTABLE 67

static const struct nla_policy link_policy[IFLA_MAX + 1] = {
	[IFLA_MTU] = { .type = NLA_U32 },	   [IFLA_MAX_MTU] = { .type = NLA_U32 },
	[IFLA_MASTER] = { .type = NLA_U32 },	   [IFLA_LINK] = { .type = NLA_U32 },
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
	(void)netlink_get_text(table[IFLA_PARENT_DEV_BUS_NAME], link->parent_bus,
			       sizeof(link->parent_bus));
	return table[IFLA_PROP_LIST] ? parse_altnames(table[IFLA_PROP_LIST], &link->altnames) : 0;
}

static uint32_t number_or(const struct nlattr *attribute, uint32_t absent)
{
	return attribute ? nla_get_u32(attribute) : absent;
}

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

/* A VXLAN names the link below it here, and not in IFLA_LINK. */
static int vxlan_lower(const struct nlattr *info)
{
	const struct nlattr *kind = netlink_nested(info, IFLA_INFO_KIND);
	const struct nlattr *lower;

	if (!kind || nla_memcmp(kind, "vxlan", sizeof("vxlan")) != 0)
		return 0;
	lower = netlink_nested(netlink_nested(info, IFLA_INFO_DATA), IFLA_VXLAN_LINK);
	return lower && nla_len(lower) == sizeof(int32_t) ? nla_get_s32(lower) : 0;
}

static void parse_bond_leg(const struct nlattr *info, struct link *link)
{
	const struct nlattr *kind = netlink_nested(info, IFLA_INFO_SLAVE_KIND);
	const struct nlattr *data = netlink_nested(info, IFLA_INFO_SLAVE_DATA);
	const struct nlattr *state = netlink_nested(data, IFLA_BOND_SLAVE_STATE);
	const struct nlattr *failures = netlink_nested(data, IFLA_BOND_SLAVE_LINK_FAILURE_COUNT);
	uint8_t number = BOND_STATE_BACKUP;

	link->bond_leg = kind && state && failures &&
			 nla_memcmp(kind, "bond", sizeof("bond")) == 0 &&
			 netlink_get(state, &number, sizeof(number)) &&
			 netlink_get(failures, &link->bond_failures, sizeof(link->bond_failures));
	link->bond_active = link->bond_leg && number == BOND_STATE_ACTIVE;
}

int link_parse(const struct nlmsghdr *message, struct link *ret)
{
	const struct ifinfomsg *header = link_reply_header(message);
	struct nlattr *table[IFLA_MAX + 1];
	const struct nlattr *immutable;
	CLEANUP(link_clear) struct link link = { 0 };
	int r;

	if (!header || header->ifi_index <= 0 ||
	    nlmsg_parse((struct nlmsghdr *)message, sizeof(*header), table, IFLA_MAX, link_policy) <
		    0)
		return -EBADMSG;

	immutable = nlmsg_find_attr((struct nlmsghdr *)message, sizeof(*header),
				    ATTRIBUTE_NETNS_IMMUTABLE);
	link = (struct link){
		.ifindex = header->ifi_index,
		.type = header->ifi_type,
		.flags = header->ifi_flags,
		.mtu = number_or(table[IFLA_MTU], 0),
		.max_mtu = number_or(table[IFLA_MAX_MTU], 0),
		/* Many drivers leave the carrier on while the link is down. */
		.carrier = header->ifi_flags & IFF_LOWER_UP,
		.master = (int)number_or(table[IFLA_MASTER], 0),
		.lower = (int)number_or(table[IFLA_LINK], 0),
		.lower_nsid = (int32_t)number_or(table[IFLA_LINK_NETNSID], UINT32_MAX),
		.vxlan_lower = vxlan_lower(table[IFLA_LINKINFO]),
		.immovable = immutable && nla_len(immutable) >= 1 && nla_get_u8(immutable),
		.representor =
			table[IFLA_PHYS_PORT_NAME] && is_representor(table[IFLA_PHYS_PORT_NAME]),
	};
	if (!netlink_get_hwaddr(table[IFLA_ADDRESS], &link.mac) ||
	    !netlink_get_hwaddr(table[IFLA_PERM_ADDRESS], &link.permanent_mac) ||
	    !netlink_get_hwaddr(table[IFLA_BROADCAST], &link.broadcast))
		return -EBADMSG;
	parse_bond_leg(table[IFLA_LINKINFO], &link);
	r = parse_names(table, &link);
	if (r < 0)
		return r;
	*ret = TAKE_STRUCT(link);
	return 0;
}

struct hwaddr link_own_mac(const struct link *link)
{
	static const char *const borrowers[] = { "vlan", "ipvlan", "ipvtap", "macsec" };

	for (size_t i = 0; i < ARRAY_SIZE(borrowers); i++)
		if (text_equal(link->kind, borrowers[i]))
			return (struct hwaddr){ 0 };
	return link->permanent_mac.length ? link->permanent_mac : link->mac;
}

void link_clear(struct link *link)
{
	strv_clear(&link->altnames);
	*link = (struct link){ 0 };
}
