/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "model/bond.h"

/* An interface's VRF, static neighbours and receive modes. */

#define VRF_IFINDEX_FIRST (BOND_IFINDEX_FIRST + BOND_IFINDEX_COUNT)
#define VRF_IFINDEX_COUNT 50000000U

struct vrf {
	char name[LINK_NAME_SIZE];
	uint32_t table; /* 0: there is none */
};

struct neighbour {
	struct ip ip;
	struct hwaddr mac;
};

struct link_options {
	struct vrf vrf;
	struct neighbour *neighbours;
	size_t neighbour_count;
	bool promiscuous;
	bool all_multicast;
};

/* The same for all interfaces that join it. */
static inline int vrf_ifindex(const struct vrf *vrf)
{
	return (int)(VRF_IFINDEX_FIRST + vrf->table % VRF_IFINDEX_COUNT);
}

/* Clear the target of these two after a failure too. */
int link_options_copy(const struct link_options *source, struct link_options *target);
int link_options_from_json(const struct json *settings, struct link_options *target);
/* As members of a lease's settings. */
void link_options_to_json(const struct link_options *options, struct json *settings);
void link_options_clear(struct link_options *options);
