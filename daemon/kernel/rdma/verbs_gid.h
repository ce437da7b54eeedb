/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>

#include "base/net.h"
#include "kernel/ip/ip_address.h"

/* The link whose GIDs are wanted. An ifindex of 0 wants them all. */
struct gid_owner {
	int ifindex;
	struct hwaddr mac;
	struct ip_addresses addresses;
};

/* The GID that RoCE makes for an address. */
struct ip gid_of_address(const struct ip *address);

/* Whether an entry of a port's GID table is the link's. The table names a link by its ifindex
 * alone, which other namespaces use too, so the GID must also follow from an address of the link.
 * An entry without a link, as on InfiniBand, is everyone's. */
bool gid_belongs(const struct ip *gid, int gid_ifindex, const struct gid_owner *owner);
/* The higher, the better for a program: RoCE v2 first, and then IPv4, IPv6 and link-local. */
int gid_rank(const struct ip *gid, bool roce_v2);
