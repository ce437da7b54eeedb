/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "kernel/netlink/message.h"

/* Generic netlink, on a socket of NETLINK_GENERIC. */

/* Returns the family's id. -ENOENT: the kernel has none of that name. */
int generic_find_family(struct netlink *netlink, const char *name, struct error *error);
struct nl_msg *generic_message(int family, uint8_t command, uint8_t version);
/* An attribute of a reply, or NULL. */
const struct nlattr *generic_find(const struct nlmsghdr *message, int type);
