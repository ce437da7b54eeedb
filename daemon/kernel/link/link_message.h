/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/net.h"
#include "base/strv.h"

struct ifinfomsg;
struct nl_msg;
struct nlmsghdr;

/* Builds and parses the messages about links, without system calls. The parsers trust only that
 * `nlmsg_len` bytes are there, and return -EBADMSG. */

#define LINK_KIND_SIZE 32
#define LINK_PARENT_SIZE 64
#define LINK_BUS_SIZE 16

struct link {
	int ifindex;
	char name[LINK_NAME_SIZE];
	struct strv altnames;
	char kind[LINK_KIND_SIZE]; /* "veth", "vlan"; empty for most hardware */
	char parent[LINK_PARENT_SIZE]; /* the device behind it, such as a PCI address, or empty */
	char parent_bus[LINK_BUS_SIZE];
	char driver[LINK_KIND_SIZE]; /* of a parent that is not on PCI; only a scan fills it in */
	struct hwaddr mac;
	struct hwaddr permanent_mac; /* most virtual links have none */
	struct hwaddr broadcast; /* on InfiniBand it holds the partition key */
	uint16_t type; /* ARPHRD_* */
	uint32_t mtu;
	uint32_t max_mtu; /* 0: no limit */
	uint32_t flags; /* IFF_* */
	bool carrier;
	int master; /* 0: none */
	bool bond_leg; /* its master is a bond; only then are the next two set */
	bool bond_active;
	uint32_t bond_failures; /* how often the bond has seen it lose carrier */
	int lower; /* IFLA_LINK, or 0 */
	int32_t lower_nsid; /* the namespace of `lower`; -1: the link's own */
	int vxlan_lower; /* the link that a VXLAN is bound to, or 0 */
	bool immovable; /* it cannot change namespace; kernels before 6.15 do not say */
	bool representor; /* a switch port that stands for a VF, subfunction or PF */
};

/* The MAC that selectors go by: the permanent one, or else one that is not the lower link's. */
struct hwaddr link_own_mac(const struct link *link);

/* A request about one link. NULL without memory. */
struct nl_msg *link_request(uint16_t type, uint16_t flags, int ifindex);
/* An RTM_GETLINK without statistics. `filter` adds RTEXT_FILTER_* flags. */
struct nl_msg *link_query(uint16_t flags, int ifindex, uint32_t filter);

/* The fixed header of an RTM_NEWLINK message, or NULL if it is not one. */
const struct ifinfomsg *link_reply_header(const struct nlmsghdr *message);
int link_parse(const struct nlmsghdr *message, struct link *ret);
void link_clear(struct link *link);
