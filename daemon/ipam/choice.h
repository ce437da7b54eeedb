/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "ipam/blocks.h"

/* Which free address to hand out: the one that has been free longest, since neighbours may still
 * remember its last holder. It makes no system calls. */

#define FREED_MAX 256

/* The last addresses to be freed, oldest first. Start from zeroes. */
struct freed {
	struct ip items[FREED_MAX];
	size_t count;
};

/* Notes those that were in use and are no longer. */
void freed_note(struct freed *freed, const struct ip_set *before, const struct ip_set *after);

/* For a node that has the whole range. Returns whether there is one. */
bool choice_in_range(const struct blocks *blocks, const struct freed *freed,
		     const struct range *range, struct ip *ret);
/* From the fullest held block, so that the others can go back. Returns that, or NULL. */
const struct block *choice_in_blocks(const struct blocks *blocks, const struct freed *freed,
				     const struct range *range, struct ip *ret);
