/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "api/api.h"
#include "ipam/block_lease.h"
#include "ipam/block_writer.h"
#include "ipam/builtin.h"
#include "ipam/choice.h"
#include "ipam/reclaim.h"
#include "ipam/space_owner.h"

/* Only for space.c and space_addresses.c. */

struct avoided {
	struct ip ip;
	uint64_t until_usec;
};

struct space {
	struct space_owner owner;
	char name[ADDRESS_SPACE_SIZE];
	struct blocks blocks;
	struct freed freed;
	struct avoided *avoided;
	size_t avoided_count;
	bool wanted; /* the last needs had a demand */
	bool waited_for;

	bool shared; /* the client is on, or has been */
	char *path;
	char node_uid[BLOCK_UID_SIZE]; /* under which the blocks were confirmed */
	uint64_t stored_generation; /* the file has no block that was let go by then */
	uint64_t store_again_usec; /* 0: the last try succeeded */
	uint64_t store_logged_usec;
	bool storing;

	struct api_listener *listener;
	struct api_watch *watch; /* NULL while the client is off */
	char *namespace;
	bool listing;
	bool view_broken; /* memory ran out, so it lacks a Lease */
	uint64_t listed_usec;
	struct block_writer writer;
	struct reclaim reclaim;
};

static inline bool space_is_current(const struct space *space)
{
	return space->watch && api_watch_is_current(space->watch) && !space->listing &&
	       !space->view_broken;
}
