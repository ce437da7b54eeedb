/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "ipam/blocks.h"

struct api;
struct error;
struct jobs;

/* One address space of the built-in IPAM, on the loop: no address in it is given twice, whatever
 * the network, pool or range. With the API client on, it keeps the node's blocks. Without, the node
 * has every range to itself, unless it has shared the space before. Nothing here blocks. */
struct space;

struct space_owner {
	struct api *api;
	struct jobs *jobs; /* to be freed before the space */
	const char *state_dir;
	/* Asks for space_advance() within that time. It must not call that itself. */
	void (*wake)(void *userdata, uint64_t delay_usec);
	void *userdata;
};

int space_new(const struct space_owner *owner, const char *name, struct space **ret);
void space_free(struct space **pointer);
const char *space_name(const struct space *space);

/* What the node has and wants. The sets are taken, and the demands are borrowed for the call. */
struct space_needs {
	struct ip_set used;
	struct ip_set requested;
	struct demand *demands;
	size_t demand_count;
	uint64_t reclaim_usec; /* 0: as before */
};

/* Claims and gives back. Call it after any change of the needs, and when woken. */
void space_advance(struct space *space, struct space_needs *needs);
/* After a reload: notices that the operator has removed its file. */
void space_reconsider(struct space *space);
/* If the node has and wants nothing in it, removes its file and returns true. */
bool space_retire(struct space *space);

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
