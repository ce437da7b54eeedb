/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct error;
struct ip;
struct range;
struct space;

/* Which addresses a space can give with the blocks that it has now, and why not others. */

/* These two fail with the reason. -EAGAIN: a block is to come, or the API is to come back. -ENOSPC:
 * other nodes have it, and one may be about to give it back. -EADDRNOTAVAIL: waiting is no use.
 * `ret_in_doubt` says whether another may have the address without a Lease. */

/* An address of the range. It counts as used only once the needs say so. */
int space_choose(struct space *space, const struct range *range, struct ip *ret, bool *ret_in_doubt,
		 struct error *error);
/* Whether the node may use an address that is among those requested. */
int space_permit(struct space *space, const struct ip *ip, bool *ret_in_doubt, struct error *error);

/* Passes over the address for that long. */
int space_avoid(struct space *space, const struct ip *ip, uint64_t duration_usec);
/* Nobody answered for it. */
void space_note_probed(struct space *space, const struct ip *ip);
/* The other node that has a Lease for the address, or NULL. */
const char *space_rival(const struct space *space, const struct ip *ip);

struct space_use {
	bool shared; /* with other nodes */
	uint64_t used; /* on this node */
	uint64_t spare; /* free in its blocks */
	uint64_t blocks;
	bool free_known;
	uint64_t free; /* that no node has claimed or, if not shared, that are not used */
};

void space_use_of(const struct space *space, const struct range *range, struct space_use *ret);
/* What keeps it from claiming. Returns false if nothing does. */
bool space_problem(const struct space *space, struct error *problem);
