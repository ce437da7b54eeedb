/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/allocator.h"
#include "sources/dra/ledger.h"

/* What the claims mean for one workload's choice of devices. The ledger is of these candidates. */

/* Pairs each of a pod's interfaces in a DRA pool with one of its grants, pins it to that grant's
 * device or PF, and withholds what is promised to others. -EPERM: its claims do not cover its
 * interfaces. -ENOSPC: what they name is not to be had. */
int pairing_constrain(const struct ledger *ledger, const struct owner *owner, struct plan *plan,
		      struct candidates *candidates, struct error *error);
/* Withholds as from a workload that has no claim. */
int pairing_withhold(const struct ledger *ledger, struct candidates *candidates);
