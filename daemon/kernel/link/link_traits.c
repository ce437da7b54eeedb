/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/link/link_traits.h"

#include <errno.h>
#include <linux/rtnetlink.h>

#include "base/text.h"
#include "kernel/netlink/message.h"
#include "kernel/link/link_message.h"

/* IFLA_NETNS_IMMUTABLE, which is newer than the oldest headers that we build with. */
#define ATTRIBUTE_NETNS_IMMUTABLE 67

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

int link_trait_parse(struct nlmsghdr *message, struct link_trait *ret)
{
	const struct ifinfomsg *header = link_reply_header(message);
	const struct nlattr *immutable, *port_name;

	if (!header)
		return -EBADMSG;
	immutable = nlmsg_find_attr(message, sizeof(*header), ATTRIBUTE_NETNS_IMMUTABLE);
	port_name = nlmsg_find_attr(message, sizeof(*header), IFLA_PHYS_PORT_NAME);
	*ret = (struct link_trait){
		.ifindex = header->ifi_index,
		.vxlan_lower =
			vxlan_lower(nlmsg_find_attr(message, sizeof(*header), IFLA_LINKINFO)),
		.immovable = immutable && nla_len(immutable) >= 1 && nla_get_u8(immutable),
		.representor = port_name && is_representor(port_name),
	};
	return 0;
}
