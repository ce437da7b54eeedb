/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/pci/switchdev.h"

#include <linux/devlink.h>

#include "base/error.h"
#include "kernel/netlink/generic.h"

bool switchdev_in_reply(struct nlmsghdr *message)
{
	uint16_t mode = DEVLINK_ESWITCH_MODE_LEGACY;

	netlink_get(generic_find(message, DEVLINK_ATTR_ESWITCH_MODE), &mode, sizeof(mode));
	return mode == DEVLINK_ESWITCH_MODE_SWITCHDEV;
}

static int take_mode(struct nlmsghdr *message, void *userdata)
{
	*(bool *)userdata = switchdev_in_reply(message);
	return 0;
}

static int ask_mode(struct netlink *netlink, const char *pf_address, bool *switchdev,
		    struct error *error)
{
	const int family = generic_find_family(netlink, DEVLINK_GENL_NAME, error);
	struct nl_msg *message;

	if (family < 0)
		return family;
	message = generic_message(family, DEVLINK_CMD_ESWITCH_GET, DEVLINK_GENL_VERSION);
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
