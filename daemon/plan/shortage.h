/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct demand;
struct need;
struct rules;

/* Counting, which shows most plans that cannot be met without a search. Nothing may be placed in
 * the pools of the wants. */

enum shortage_kind {
	SHORT_OF_DEVICES,
	SHORT_OF_PFS, /* for one group */
	SHORT_OF_PFS_FOR_ALL, /* for the groups of a pool together */
	SHORT_OF_BANDWIDTH, /* in sum, in Mbit/s */
};

struct shortage {
	enum shortage_kind kind;
	const struct need *need;
	uint64_t needed;
	uint64_t left;
};

/* False does not mean that the wants can be placed. */
bool shortage_find(const struct demand *demand, uint64_t ifaces, const struct rules *rules,
		   struct shortage *ret);
bool shortage_exists(const struct demand *demand, uint64_t ifaces, const struct rules *rules);
