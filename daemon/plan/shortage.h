/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct problem;
struct item;
struct rules;

/* Counting, which shows most plans that cannot be met without a search. Nothing may be placed in
 * the pools of the items. */

enum shortage_kind {
	SHORT_OF_DEVICES,
	SHORT_OF_PFS, /* for one set of siblings */
	SHORT_OF_PFS_FOR_ALL, /* for all such sets of a pool together */
	SHORT_OF_BANDWIDTH, /* in sum, in Mbit/s */
};

struct shortage {
	enum shortage_kind kind;
	const struct item *item;
	uint64_t needed;
	uint64_t left;
};

/* False does not mean that the items can be placed. */
bool shortage_find(const struct problem *problem, uint64_t ifaces, const struct rules *rules,
		   struct shortage *ret);
