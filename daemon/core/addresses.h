/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/state.h"

/* Keeps an address to one workload within a pool's network. The planner sees static addresses only,
 * and an IPAM plugin only its own. */

/* Appends the addresses that other workloads have there, or have asked for. */
int addresses_of_others(const struct attachment *attachment, struct addressing *taken);
/* -EADDRINUSE: another workload has been given one of these. The error names it. */
int addresses_check(const struct attachment *attachment, const struct addressing *wanted,
		    struct error *error);
