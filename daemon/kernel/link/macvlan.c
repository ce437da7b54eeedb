/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/link/macvlan.h"

#include <linux/if_link.h>
#include <linux/rtnetlink.h>

#include "base/error.h"
#include "kernel/link/link.h"
#include "kernel/netlink/message.h"

/* Far above those that the kernel hands out. */
#define SPARE_IFINDEX_BASE (1 << 30)

static void put_kind(struct nl_msg **message)
{
	struct nlattr *info = netlink_nest_start(message, IFLA_LINKINFO), *data;

	netlink_put_text(message, IFLA_INFO_KIND, "macvlan");
	data = netlink_nest_start(message, IFLA_INFO_DATA);
	netlink_put_u32(message, IFLA_MACVLAN_MODE, MACVLAN_MODE_BRIDGE);
	netlink_nest_end(message, data);
	netlink_nest_end(message, info);
}

/* Differs between the macvlans of a namespace, as their MACs do. */
static int spare_ifindex(const struct hwaddr *mac)
{
	uint32_t hash = 0;

	for (size_t i = 0; i < mac->length; i++)
		hash = (hash * 257 + mac->bytes[i]) % (SPARE_IFINDEX_BASE / 2);
	return SPARE_IFINDEX_BASE + (int)hash;
}

int macvlan_add(struct netlink *host, int lower_ifindex, int netns_fd, const char *name,
		const struct hwaddr *mac, uint32_t mtu, struct error *error)
{
	CLEANUP(netlink_message_free)
	struct nl_msg *message = link_request(RTM_NEWLINK, NLM_F_CREATE | NLM_F_EXCL, 0);
	int r;

	if (!link_name_is_valid(name))
		return error_errno(error, -EINVAL, "cannot make the macvlan %s", name);
	netlink_put_u32(&message, IFLA_LINK, lower_ifindex);
	netlink_put_u32(&message, IFLA_NET_NS_FD, netns_fd);
	netlink_put_text(&message, IFLA_IFNAME, name);
	if (mac->length > 0)
		netlink_put(&message, IFLA_ADDRESS, mac->bytes, mac->length);
	netlink_put_nonzero(&message, IFLA_MTU, mtu);
	put_kind(&message);
	if (!message)
		return error_no_memory(error);
	r = netlink_call(host, message, NULL, NULL, error);
	/* On older kernels, a link of that name on the host is in the way too, unless the request
	 * has an ifindex to look for instead. */
	if (r == -EEXIST) {
		struct ifinfomsg *header = nlmsg_data(nlmsg_hdr(message));

		header->ifi_index = spare_ifindex(mac);
		r = netlink_call(host, message, NULL, NULL, error);
	}
	return r < 0 ? error_prefix(error, r, "cannot make the macvlan %s", name) : 0;
}

/* The kernel takes any MTU for one, and then drops what the lower link cannot send. */
static int check_mtu(struct netlink *host, int lower_ifindex, uint32_t mtu, struct error *error)
{
	CLEANUP(link_clear) struct link lower = { 0 };
	const int r = link_get(host, lower_ifindex, &lower, error);

	if (r == 0 && mtu > lower.mtu)
		return error_set(error, -EINVAL, "mtu=%u is above the %u of %s", mtu, lower.mtu,
				 lower.name);
	return r;
}

int ipvlan_add(struct netlink *host, int lower_ifindex, int netns_fd, const char *name,
	       uint32_t mtu, struct error *error)
{
	const uint16_t mode = IPVLAN_MODE_L2;
	struct nlattr *info, *data;
	struct nl_msg *message;
	int r = mtu ? check_mtu(host, lower_ifindex, mtu, error) : 0;

	if (r < 0)
		return r;
	message = link_request(RTM_NEWLINK, NLM_F_CREATE | NLM_F_EXCL, 0);
	netlink_put_u32(&message, IFLA_LINK, lower_ifindex);
	netlink_put_u32(&message, IFLA_NET_NS_FD, netns_fd);
	netlink_put_text(&message, IFLA_IFNAME, name);
	netlink_put_nonzero(&message, IFLA_MTU, mtu);
	info = netlink_nest_start(&message, IFLA_LINKINFO);
	netlink_put_text(&message, IFLA_INFO_KIND, "ipvlan");
	data = netlink_nest_start(&message, IFLA_INFO_DATA);
	netlink_put(&message, IFLA_IPVLAN_MODE, &mode, sizeof(mode));
	netlink_nest_end(&message, data);
	netlink_nest_end(&message, info);
	r = netlink_send(host, message, NULL, NULL, error);
	if (r == -EBUSY)
		return error_set(
			error, r,
			"cannot make the ipvlan, since the NIC has a macvlan above it or is enslaved");
	return r < 0 ? error_prefix(error, r, "cannot make the ipvlan") : 0;
}

int macvlan_remove(struct netlink *netlink, int ifindex, struct error *error)
{
	int r;

	if (ifindex <= 0)
		return 0;
	r = netlink_send(netlink, link_request(RTM_DELLINK, 0, ifindex), NULL, NULL, error);
	return r < 0 && r != -ENODEV ? error_prefix(error, r, "cannot remove the link") : 0;
}
