/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "base/error.h"
#include "store/lease.h"

/* A leased VF's settings on its PF, which keep tenants apart: the policy's and, where the policy is
 * silent, the baseline's. */

struct drift {
	unsigned settings; /* a bit for each that is wrong */
	char text[384]; /* "vlan is 300, not 200; trust is on, not off" */
};

struct drift_repair {
	struct drift found;
	unsigned restored; /* of those bits */
	struct error failure; /* an empty message if all is as it should be now */
};

/* Whether the lease has settings on a PF. */
bool drift_applies(const struct lease *lease);
/* Whether the VF can send only if its link's MAC is its admin MAC. */
bool spoof_check_needs_mac(const struct lease *lease, const char *pf_driver);
/* The values that the PF must have, where they are known. */
struct vf_state drift_expected(const struct lease *lease, const char *pf_driver);
/* Without system calls. `link_mac` is that of the VF's link, or none if it cannot be seen. */
struct drift drift_find(const struct lease *lease, const char *pf_driver,
			const struct vf_state *now, const struct hwaddr *link_mac);

/* On a worker that has the PF's lock: reads the VF again, and writes what is wrong. */
void drift_repair(const struct vf *vf, const struct lease *lease, const struct hwaddr *link_mac,
		  struct drift_repair *ret);
