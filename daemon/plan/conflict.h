/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stddef.h>

struct candidate;
struct error;
struct plan;

/* -EADDRINUSE: the plan asks for one MAC twice in a pool or one static address twice, or for one
 * that is held in the pool or on the network. */
int conflict_check(const struct plan *plan, const struct candidate *candidates, size_t count,
		   struct error *error);
