/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/array.h"

struct error;
struct netlink;

/* The ids by which a socket's namespace knows other namespaces, and perhaps itself. */
struct nsids {
	int32_t *items;
	size_t count;
};

int nsids_list(struct netlink *netlink, struct nsids *ret, struct error *error);
DEFINE_LIST_CLEAR(nsids)

/* These give -1 for a namespace that has no id. */
int nsid_of(struct netlink *netlink, int netns_fd, int32_t *ret, struct error *error);
int nsid_of_own(struct netlink *netlink, int32_t *ret, struct error *error);

/* Gives an id to every namespace that a process or a mount shows, so that its links can be listed
 * from here. The kernel gives one only to a namespace that a link here leads to. For the host
 * only: see uppers.h. */
int nsids_assign_visible(struct netlink *netlink, struct error *error);
int nsid_assign(struct netlink *netlink, int netns_fd);
