/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/state.h"

/* Takes up the leases of an earlier run. A workload that still runs, and got all its interfaces,
 * keeps them. Every other lease is released. */
int recover_leases(struct core *core, struct error *error);
