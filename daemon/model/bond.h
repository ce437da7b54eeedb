/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "base/net.h"

struct json;

/* A bond is two interfaces, its legs, each with a device and a lease of its own. The first has the
 * addresses and routes, and puts them on the bond. */

enum bond_leg {
	BOND_NONE,
	BOND_FIRST_LEG,
	BOND_SECOND_LEG,
};

/* The kernel's numbers, which leases store. */
enum fail_over_mac {
	FAIL_OVER_MAC_NONE, /* both legs get the bond's MAC */
	FAIL_OVER_MAC_ACTIVE, /* the bond gets the active leg's */
	FAIL_OVER_MAC_FOLLOW, /* the active leg gets the bond's */
};

/* vfplug chooses the ifindexes of the bonds and VRFs that it makes, far above those that the kernel
 * hands out. So a lease knows its own before it exists, and under any name. */
#define BOND_IFINDEX_FIRST 1000000000U
#define BOND_IFINDEX_COUNT 10000000U

struct bond {
	uint32_t leg; /* enum bond_leg; without one, the rest is zero */
	uint32_t miimon_msec;
	uint32_t fail_over_mac;
	char name[LINK_NAME_SIZE]; /* once the plan is named */
	uint32_t ifindex; /* once the leg has a lease */
};

/* Whether the kernel changes the legs' MACs. */
static inline bool bond_sets_macs(const struct bond *bond)
{
	return bond->leg && bond->fail_over_mac != FAIL_OVER_MAC_ACTIVE;
}

/* As the member "bond" of a lease's settings, if there is one. A policy's are without it. */
void bond_to_json(const struct bond *bond, struct json *settings);
int bond_from_json(const struct json *settings, struct bond *ret);
