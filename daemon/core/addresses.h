/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/state.h"

struct attachment;

/* Finds, when devices are reserved, what the planner cannot: a static address that IPAM has given
 * to another workload of the pool or the network. -EADDRINUSE: the error names that one. */
int addresses_check(const struct attachment *attachment, const struct addressing *wanted,
		    struct error *error);
