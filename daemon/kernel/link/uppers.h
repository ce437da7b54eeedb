/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stddef.h>

#include "kernel/link/link.h"
#include "base/array.h"

/* A VLAN, macvlan or the like that sits on a link of this namespace. */
struct upper {
	int lower; /* the ifindex under it */
	int ifindex;
	int32_t nsid; /* where it is; -1: here */
	char name[LINK_NAME_SIZE];
	char kind[LINK_KIND_SIZE];
};

struct uppers {
	struct upper *items;
	size_t count;
};

/* Looks here and in the peer namespaces that this one has an id for, apart from the one behind
 * `skip_netns_fd` (-1: none). A veth's peer is not an upper. */
int uppers_list(struct netlink *netlink, int skip_netns_fd, struct uppers *ret,
		struct error *error);
/* Deletes those above one link. They would go on using it after it has left the namespace. */
int uppers_remove(struct netlink *netlink, int skip_netns_fd, int ifindex, struct error *error);
DEFINE_LIST_CLEAR(uppers)

/* The two halves of uppers_list(), for a caller that has this namespace's links already. Both
 * append; clear the list after a failure too. The first makes no system call. */
int uppers_add_local(const struct links *links, struct uppers *uppers);
int uppers_add_peers(struct netlink *netlink, int skip_netns_fd, struct uppers *uppers,
		     struct error *error);

/* Deletes those above a link of the namespace behind `netns_fd` that are in any other visible
 * namespace. It looks from the host: an id for another namespace is a handle on that one's links,
 * so a workload's namespace must never be given any. */
int uppers_remove_from_afar(struct netlink *host, int netns_fd, int ifindex, struct error *error);
