/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdint.h>

struct error;
struct netlink;
struct nl_msg;
struct nlmsghdr;

/* The ethtool requests about one link. Start from zeroes. */
struct ethtool {
	struct netlink *route; /* borrowed */
	struct netlink *generic;
	int family; /* 0: the kernel is built without it, and each call gives -EOPNOTSUPP */
	int ifindex;
};

/* In the namespace of that rtnetlink socket. */
int ethtool_open(struct netlink *route, int ifindex, struct ethtool *ethtool, struct error *error);
void ethtool_close(struct ethtool *ethtool);

/* An ETHTOOL_MSG_* that names the link, for the caller to add to. */
struct nl_msg *ethtool_request(const struct ethtool *ethtool, uint8_t command);
/* As netlink_send(), and waits for a reset as link_ask_driver() does. */
int ethtool_send(const struct ethtool *ethtool, struct nl_msg *request,
		 int (*reply)(struct nlmsghdr *message, void *userdata), void *userdata,
		 struct error *error);
