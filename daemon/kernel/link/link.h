/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <errno.h>

#include "base/clock.h"
#include "kernel/link/link_message.h"

struct error;
struct netlink;

struct links {
	struct link *items;
	size_t count;
	/* Links came and went all the while that it was read. Before Linux 6.8, that can make the
	 * kernel pass over another. */
	bool interrupted;
};

/* None of these asks for VF lists or statistics. -ENODEV: no such link. Errors say what failed. */

int link_list(struct netlink *netlink, struct links *ret, struct error *error);
/* The links of the peer namespace with that id. */
int link_list_peer(struct netlink *netlink, int32_t nsid, struct links *ret, struct error *error);
/* Asks by itself for a link that an interrupted list lacks, and adds it if it is there. */
int links_confirm(struct netlink *netlink, int ifindex, struct links *links, struct error *error);
int link_get(struct netlink *netlink, int ifindex, struct link *ret, struct error *error);
int link_get_peer(struct netlink *netlink, int32_t nsid, int ifindex, struct link *ret,
		  struct error *error);
/* Finds altnames too. */
int link_get_by_name(struct netlink *netlink, const char *name, struct link *ret,
		     struct error *error);
void links_clear(struct links *links);

/* Sets one IFLA_* attribute. The error is the kernel's alone, for the caller to prefix. */
int link_set_attribute(struct netlink *netlink, int ifindex, int type, const void *value,
		       size_t size, struct error *error);

/* Intel's drivers reset a VF in the background after most changes. Meanwhile they are busy, or
 * detach the link, which gives ENODEV though it exists. */
#define LINK_RESET_USEC (5 * USEC_PER_SEC)

static inline bool link_may_be_resetting(int r)
{
	return r == -EBUSY || r == -EAGAIN || r == -ENODEV;
}

/* Sends a change that needs the link's driver, and frees it. This and the next four wait for a
 * reset. */
int link_ask_driver(struct netlink *netlink, int ifindex, struct nl_msg *request,
		    struct error *error);
int link_set_up(struct netlink *netlink, int ifindex, bool up, struct error *error);
int link_add_flags(struct netlink *netlink, int ifindex, uint32_t flags, struct error *error);
int link_set_mtu(struct netlink *netlink, int ifindex, uint32_t mtu, struct error *error);
int link_set_mac(struct netlink *netlink, int ifindex, const struct hwaddr *mac,
		 struct error *error);

int link_rename(struct netlink *netlink, int ifindex, const char *name, struct error *error);
/* Moves and renames in one request. The ifindex may change. A descriptor of -1 means the host.
 * -EEXIST: a name is taken there, and the link may have moved all the same, under its old name. */
int link_move(struct netlink *netlink, int ifindex, int netns_fd, const char *name,
	      struct error *error);
int link_add_altname(struct netlink *netlink, int ifindex, const char *name, struct error *error);
int link_remove_altname(struct netlink *netlink, int ifindex, const char *name,
			struct error *error);
