/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stddef.h>

struct candidate;
struct error;
struct plan;

/* -EADDRINUSE: the plan asks for one MAC or static address twice in a pool, or for one that is held
 * there. */
int clash_check(const struct plan *plan, const struct candidate *candidates, size_t count,
		struct error *error);
