/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/netlink/generic.h"

#include <linux/genetlink.h>

#include "base/error.h"

struct nl_msg *generic_message(int family, uint8_t command, uint8_t version)
{
	const struct genlmsghdr header = { .cmd = command, .version = version };

	return netlink_message((uint16_t)family, 0, &header, sizeof(header));
}

const struct nlattr *generic_find(const struct nlmsghdr *message, int type)
{
	return nlmsg_valid_hdr(message, GENL_HDRLEN)
		       ? nlmsg_find_attr((struct nlmsghdr *)message, GENL_HDRLEN, type)
		       : NULL;
}

static int take_family(struct nlmsghdr *message, void *userdata)
{
	return netlink_get(generic_find(message, CTRL_ATTR_FAMILY_ID), userdata, sizeof(uint16_t))
		       ? 0
		       : -EBADMSG;
}

int generic_find_family(struct netlink *netlink, const char *name, struct error *error)
{
	struct nl_msg *message = generic_message(GENL_ID_CTRL, CTRL_CMD_GETFAMILY, 1);
	uint16_t family = 0;
	int r;

	netlink_put_text(&message, CTRL_ATTR_FAMILY_NAME, name);
	r = netlink_send(netlink, message, take_family, &family, error);
	if (r < 0)
		return r;
	return family ?: error_set(error, -EBADMSG, "the %s family has no id", name);
}
