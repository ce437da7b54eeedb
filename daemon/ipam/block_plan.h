/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "ipam/blocks.h"

/* Which blocks to claim, and which to give back. It makes no system calls. */

/* After blocks_observe(). */
int block_plan(struct blocks *blocks, struct demand *demands, size_t count, uint64_t now_usec);

/* The addresses of the range that no node has or is claiming. */
uint64_t block_plan_unclaimed(const struct blocks *blocks, const struct range *range);
/* Those that are free in this node's held blocks and, if asked, in those about to be. */
uint64_t block_plan_spare(const struct blocks *blocks, const struct range *range,
			  bool with_claimed);
