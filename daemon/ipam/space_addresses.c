/* SPDX-License-Identifier: Apache-2.0 */
#include "ipam/space_addresses.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/strv.h"
#include "ipam/block_plan.h"
#include "ipam/space_state.h"

#define HOLDERS_NAMED 3

bool space_problem(const struct space *space, struct error *problem)
{
	const struct api *api = space->owner.api;

	if (!space->shared)
		return false;
	if (!api_is_on(api))
		return error_set(
			problem, true,
			"other nodes share the range, and sources.api is off; turn it on or, if no other node uses the range, remove %s and reload",
			space->path);
	if (space->blocks.node_absent)
		return error_set(problem, true, "the cluster has no Node %s", api_node_name(api));
	if (space_is_current(space) && api_node(api)->state == API_NODE_UNKNOWN)
		return error_set(
			problem, true,
			"no block can be claimed until the Node %s has been read; the source api in `vfplugctl status` says why",
			api_node_name(api));
	if (!space_is_current(space))
		return error_set(problem, true,
				 "no block can be claimed without the API server: %s",
				 space->watch && api_watch_problem(space->watch)[0]
					 ? api_watch_problem(space->watch)
					 : "it has not answered yet");
	if (space->writer.problem.message[0])
		return error_set(problem, true, "%s", space->writer.problem.message);
	return space->blocks.no_claims_until_usec > clock_now_usec() &&
	       error_set(
		       problem, true,
		       "Leases have vanished, so no block is claimed until all nodes have had time to restore theirs");
}

/* Blocks are taken over no sooner than reclaim_usec after their Node's end. A node that has not
 * heard from the server for that long may have lost some. */
static bool is_in_doubt(struct space *space, const struct block *block, const struct ip *ip)
{
	const uint64_t heard_usec = space->listed_usec > space->reclaim.heard_usec
					    ? space->listed_usec
					    : space->reclaim.heard_usec;

	return !(block->probed & chunk_of_ip(ip).bits) || !space_is_current(space) ||
	       !api_is_connected(space->owner.api) ||
	       clock_now_usec() >= heard_usec + space->blocks.reclaim_usec;
}

static int refuse_for_now(const struct space *space, struct error *error)
{
	if (!space_problem(space, error))
		error_set(error, 0, "the API server has not confirmed a block yet");
	return api_is_on(space->owner.api) && !space->blocks.node_absent ? -EAGAIN : -EADDRNOTAVAIL;
}

static void name_holders(const struct space *space, const struct range *range, struct error *error)
{
	CLEANUP(strv_clear) struct strv holders = { 0 };

	for (size_t i = 0; i < space->blocks.lease_count; i++) {
		const struct block_lease *lease = &space->blocks.leases[i];

		if (range_common(range, chunk_of_block(&lease->prefix)) &&
		    !strv_contains(&holders, lease->holder))
			strv_add(&holders, lease->holder);
	}
	strv_sort(&holders);
	error_set(error, 0, "its blocks are all held, by");
	for (size_t i = 0; i < holders.count && i < HOLDERS_NAMED; i++)
		error_set(error, 0, "%s%s %s", error->message, i ? "," : "", holders.items[i]);
	if (holders.count > HOLDERS_NAMED)
		error_set(error, 0, "%s and %zu more", error->message,
			  holders.count - HOLDERS_NAMED);
}

int space_choose(struct space *space, const struct range *range, struct ip *ret, bool *ret_in_doubt,
		 struct error *error)
{
	const struct blocks *blocks = &space->blocks;
	const struct block *block;
	uint64_t avoided;
	int r;

	*ret_in_doubt = false;
	if (!space->shared && choice_in_range(blocks, &space->freed, range, ret))
		return 0;
	block = space->shared ? choice_in_blocks(blocks, &space->freed, range, ret) : NULL;
	if (block) {
		*ret_in_doubt = is_in_doubt(space, block, ret);
		return 0;
	}
	if (!space->shared) {
		r = error_set(error, -EADDRNOTAVAIL, "%" PRIu64 " of its %" PRIu64 " are in use",
			      range_count_in(range, &blocks->used), range->size);
	} else if (!space_is_current(space) || blocks->node_absent ||
		   block_plan_spare(blocks, range, true) > 0 ||
		   block_plan_unclaimed(blocks, range) > 0) {
		r = refuse_for_now(space, error);
	} else {
		space->reclaim.short_of_addresses = true;
		name_holders(space, range, error);
		r = -ENOSPC;
	}
	avoided = range_count_in(range, &blocks->avoided);
	if (avoided > 0)
		error_set(error, 0, "%s; something else has %" PRIu64, error->message, avoided);
	return error_prefix(error, r, "no address is free %sin %s",
			    r == -ENOSPC || !space->shared ? "" : "on this node ", range->name);
}

int space_permit(struct space *space, const struct ip *ip, bool *ret_in_doubt, struct error *error)
{
	const struct block *block = blocks_covering(&space->blocks, ip);
	const char *rival = space_rival(space, ip);

	*ret_in_doubt = false;
	if (!space->shared)
		return 0;
	if (rival) {
		space->reclaim.short_of_addresses = true;
		return error_set(error, -ENOSPC, "the address %s is in a block of the node %s",
				 ip_text(ip).text, rival);
	}
	if (!block || block->state != BLOCK_HELD)
		return error_prefix(error, refuse_for_now(space, error),
				    "cannot claim the address %s", ip_text(ip).text);
	*ret_in_doubt = is_in_doubt(space, block, ip);
	return 0;
}

int space_avoid(struct space *space, const struct ip *ip, uint64_t duration_usec)
{
	struct block *block = blocks_covering(&space->blocks, ip);

	if (block)
		block->probed &= ~chunk_of_ip(ip).bits;
	space->owner.wake(space->owner.userdata, 0);
	return ARRAY_APPEND(space->avoided, space->avoided_count,
			    (struct avoided){ *ip, clock_now_usec() + duration_usec })
		       ?: ip_set_add(&space->blocks.avoided, chunk_of_ip(ip));
}

void space_note_probed(struct space *space, const struct ip *ip)
{
	struct block *block = blocks_covering(&space->blocks, ip);

	if (block)
		block->probed |= chunk_of_ip(ip).bits;
}

const char *space_rival(const struct space *space, const struct ip *ip)
{
	const struct block_lease *lease = blocks_foreign_lease(&space->blocks, ip);

	return lease ? lease->holder : NULL;
}

void space_use_of(const struct space *space, const struct range *range, struct space_use *ret)
{
	const struct blocks *blocks = &space->blocks;

	*ret = (struct space_use){ .shared = space->shared,
				   .used = range_count_in(range, &blocks->used),
				   .spare = block_plan_spare(blocks, range, false),
				   .free_known = !space->shared || space_is_current(space) };
	ret->free = space->shared ? block_plan_unclaimed(blocks, range) : range->size - ret->used;
	for (size_t i = 0; i < blocks->own_count; i++)
		ret->blocks += blocks->own[i].state == BLOCK_HELD &&
			       range_common(range, chunk_of_block(&blocks->own[i].prefix));
}
