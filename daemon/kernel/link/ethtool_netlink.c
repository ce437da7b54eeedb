/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/link/ethtool_netlink.h"

#include <linux/ethtool_netlink.h>

#include "base/error.h"
#include "kernel/link/link.h"
#include "kernel/netlink/generic.h"

/* Every ETHTOOL_A_*_HEADER that is used here. */
#define HEADER ETHTOOL_A_FEATURES_HEADER

int ethtool_open(struct netlink *route, int ifindex, struct ethtool *ethtool, struct error *error)
{
	int r = netlink_open(netlink_netns_fd(route), NETLINK_GENERIC, &ethtool->generic);

	if (r < 0)
		return error_errno(error, r, "cannot open generic netlink");
	r = generic_find_family(ethtool->generic, ETHTOOL_GENL_NAME, error);
	if (r < 0 && r != -ENOENT)
		return error_prefix(error, r, "cannot find ethtool's netlink family");
	ethtool->route = route;
	ethtool->family = r < 0 ? 0 : r;
	ethtool->ifindex = ifindex;
	return 0;
}

void ethtool_close(struct ethtool *ethtool)
{
	netlink_free(&ethtool->generic);
}

struct nl_msg *ethtool_request(const struct ethtool *ethtool, uint8_t command)
{
	struct nl_msg *message = generic_message(ethtool->family, command, ETHTOOL_GENL_VERSION);
	struct nlattr *header = netlink_nest_start(&message, HEADER | NLA_F_NESTED);

	netlink_put_u32(&message, ETHTOOL_A_HEADER_DEV_INDEX, (uint32_t)ethtool->ifindex);
	netlink_nest_end(&message, header);
	return message;
}

static bool link_exists(const struct ethtool *ethtool)
{
	CLEANUP(link_clear) struct link link = { 0 };

	return link_get(ethtool->route, ethtool->ifindex, &link, NULL) == 0;
}

int ethtool_send(const struct ethtool *ethtool, struct nl_msg *request,
		 int (*reply)(struct nlmsghdr *message, void *userdata), void *userdata,
		 struct error *error)
{
	CLEANUP(netlink_message_free) struct nl_msg *message = request;
	const uint64_t deadline_usec = clock_now_usec() + LINK_RESET_USEC;
	int r;

	if (!ethtool->family)
		return error_set(error, -EOPNOTSUPP, "the kernel lacks CONFIG_ETHTOOL_NETLINK");
	if (!message)
		return error_no_memory(error);
	do
		r = netlink_call(ethtool->generic, message, reply, userdata, error);
	while (link_may_be_resetting(r) && link_exists(ethtool) &&
	       clock_pause_before(deadline_usec));
	return r;
}
