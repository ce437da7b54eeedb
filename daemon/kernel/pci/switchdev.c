/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/pci/switchdev.h"

#include <linux/devlink.h>
#include <linux/genetlink.h>

#include "base/error.h"
#include "kernel/netlink/message.h"

/* The attribute's value, or -1. */
static int find_u16(struct nlmsghdr *message, int type)
{
	const struct nlattr *attribute;

	if (!nlmsg_valid_hdr(message, GENL_HDRLEN))
		return -1;
	attribute = nlmsg_find_attr(message, GENL_HDRLEN, type);
	if (!attribute || nla_len(attribute) < (int)sizeof(uint16_t))
		return -1;
	return nla_get_u16(attribute);
}

bool switchdev_in_reply(struct nlmsghdr *message)
{
	return find_u16(message, DEVLINK_ATTR_ESWITCH_MODE) == DEVLINK_ESWITCH_MODE_SWITCHDEV;
}

static int take_family(struct nlmsghdr *message, void *userdata)
{
	*(int *)userdata = find_u16(message, CTRL_ATTR_FAMILY_ID);
	return 0;
}

static int take_mode(struct nlmsghdr *message, void *userdata)
{
	*(bool *)userdata = switchdev_in_reply(message);
	return 0;
}

/* Returns the id of the devlink family. -ENOENT: the kernel has none. */
static int find_family(struct netlink *netlink, struct error *error)
{
	const struct genlmsghdr header = { .cmd = CTRL_CMD_GETFAMILY, .version = 1 };
	struct nl_msg *message = netlink_message(GENL_ID_CTRL, 0, &header, sizeof(header));
	int family = -1, r;

	netlink_put_text(&message, CTRL_ATTR_FAMILY_NAME, DEVLINK_GENL_NAME);
	r = netlink_send(netlink, message, take_family, &family, error);
	if (r < 0)
		return r;
	return family < 0 ? error_set(error, -EBADMSG, "the devlink family has no id") : family;
}

static int ask_mode(struct netlink *netlink, const char *pf_address, bool *switchdev,
		    struct error *error)
{
	const struct genlmsghdr header = { .cmd = DEVLINK_CMD_ESWITCH_GET,
					   .version = DEVLINK_GENL_VERSION };
	const int family = find_family(netlink, error);
	struct nl_msg *message;

	if (family < 0)
		return family;
	message = netlink_message((uint16_t)family, 0, &header, sizeof(header));
	netlink_put_text(&message, DEVLINK_ATTR_BUS_NAME, "pci");
	netlink_put_text(&message, DEVLINK_ATTR_DEV_NAME, pf_address);
	return netlink_send(netlink, message, take_mode, switchdev, error);
}

int switchdev_read(const char *pf_address, bool *ret, struct error *error)
{
	CLEANUP(netlink_free) struct netlink *netlink = NULL;
	bool switchdev = false;
	int r = netlink_open(-1, NETLINK_GENERIC, &netlink);

	if (r < 0)
		return error_errno(error, r, "cannot open generic netlink");
	r = ask_mode(netlink, pf_address, &switchdev, error);
	/* No devlink in the kernel, none in the driver, or no switch that this PF manages, for
	 * which mlx5 may also say EPERM. */
	if (r < 0 && r != -ENOENT && r != -ENODEV && r != -EOPNOTSUPP && r != -EPERM)
		return error_prefix(error, r, "cannot read the eswitch mode of %s", pf_address);
	*ret = switchdev;
	return 0;
}
