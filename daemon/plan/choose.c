/* SPDX-License-Identifier: Apache-2.0 */
#include "base/error.h"
#include "base/text.h"
#include "plan/clash.h"
#include "plan/plan.h"
#include "plan/stock.h"
#include "plan/wording.h"

/* Only onePerPf can fail while devices are left, so those groups go first. Taking each from the PFs
 * with the most left meets them all whenever anything does (Ryser's construction), and that holds
 * for the free devices alone as it does for all. So there are two attempts: one that counts the
 * free devices first, and one that gives up on avoiding a wait. */
enum attempt {
	ATTEMPT_FREE_FIRST,
	ATTEMPT_MOST_LEFT,
};

/* The wants of one interface, which are next to each other in the plan. */
struct group {
	const struct want *first;
	size_t count;
	const struct candidate **chosen;
};

/* Lower is better, and earlier terms weigh more. */
struct rank {
	long terms[5];
};

static struct rank rank_shelf(const struct shelf *shelf, enum placement placement,
			      enum attempt attempt, size_t still_needed)
{
	const long left = (long)shelf->left;
	const long free_now = (long)shelf->free;
	const long taken = (long)shelf->taken;
	const long room = free_now ? free_now : left;
	const bool fits = room >= (long)still_needed;

	if (placement == PLACEMENT_SPREAD)
		return (struct rank){ { !free_now, (long)shelf->group_use, taken } };
	/* Stay on a PF. Else the fullest that holds all the rest, or the one that holds most. */
	if (placement == PLACEMENT_PACK)
		return (struct rank){ { !free_now, !shelf->group_use, !fits, fits ? room : -room,
					-taken } };
	if (attempt == ATTEMPT_FREE_FIRST)
		return (struct rank){ { -free_now, -left, taken } };
	return (struct rank){ { -left, -free_now, taken } };
}

static int compare_ranks(const struct rank *a, const struct rank *b)
{
	for (size_t i = 0; i < ARRAY_SIZE(a->terms); i++)
		if (a->terms[i] != b->terms[i])
			return a->terms[i] < b->terms[i] ? -1 : 1;
	return 0;
}

static struct shelf *best_shelf(const struct stock *stock, enum placement placement,
				enum attempt attempt, size_t still_needed)
{
	struct rank best_rank = { 0 };
	struct shelf *best = NULL;

	for (size_t i = 0; i < stock->shelf_count; i++) {
		struct shelf *shelf = &stock->shelves[i];
		struct rank rank;
		int order;

		if (!shelf->left || (placement == PLACEMENT_ONE_PER_PF && shelf->group_use))
			continue;
		rank = rank_shelf(shelf, placement, attempt, still_needed);
		order = compare_ranks(&rank, &best_rank);
		if (!best || order < 0 || (order == 0 && *shelf->next < *best->next)) {
			best = shelf;
			best_rank = rank;
		}
	}
	return best;
}

static int place_group(struct stock *stock, const struct group *group, enum attempt attempt,
		       struct error *error)
{
	for (size_t i = 0; i < stock->shelf_count; i++)
		stock->shelves[i].group_use = 0;
	for (size_t i = 0; i < group->count; i++) {
		struct shelf *shelf = best_shelf(stock, group->first->interface->placement, attempt,
						 group->count - i);

		if (!shelf)
			return error_set(
				error, -ENOSPC,
				"policy \"%s\" needs %zu devices on different PFs (placement onePerPf), but pool \"%s\" has one left for it on only %zu PF%s",
				group->first->policy->name, group->count, stock->pool, i,
				i == 1 ? "" : "s");
		group->chosen[i] = shelf_take(shelf);
	}
	return 0;
}

static int place_groups(struct stock *stock, const struct plan *plan, enum attempt attempt,
			const struct candidate **chosen, struct error *error)
{
	static const enum placement order[] = { PLACEMENT_ONE_PER_PF, PLACEMENT_PACK,
						PLACEMENT_SPREAD };

	for (size_t turn = 0; turn < ARRAY_SIZE(order); turn++)
		for (size_t i = 0; i < plan->count;) {
			const struct interface *interface = plan->wants[i].interface;
			struct group group = { .first = &plan->wants[i], .chosen = &chosen[i] };
			int r;

			for (; i < plan->count && plan->wants[i].interface == interface; i++)
				group.count++;
			if (interface->placement != order[turn] ||
			    !text_equal(interface->pool, stock->pool))
				continue;
			r = place_group(stock, &group, attempt, error);
			if (r < 0)
				return r;
		}
	return 0;
}

static int check_supply(const struct stock *stock, const struct plan *plan, struct error *error)
{
	size_t needed = 0;
	size_t left = 0;

	for (size_t i = 0; i < plan->count; i++)
		needed += text_equal(plan->wants[i].interface->pool, stock->pool);
	for (size_t i = 0; i < stock->shelf_count; i++)
		left += stock->shelves[i].left;
	if (stock->member_count == 0)
		return error_set(error, -ENOSPC, "pool \"%s\" has no devices on this node",
				 stock->pool);
	if (left < needed)
		return error_set(error, -ENOSPC,
				 "pool \"%s\" is exhausted: %zu needed, %zu of %zu free",
				 stock->pool, needed, left, stock->member_count);
	return 0;
}

static int choose_in_pool(const struct plan *plan, const char *pool,
			  const struct candidate *candidates, size_t count,
			  const struct candidate **chosen, struct error *error)
{
	CLEANUP(stock_clear) struct stock stock = { 0 };
	int r;

	if (stock_gather(pool, candidates, count, &stock) < 0)
		return error_no_memory(error);
	r = check_supply(&stock, plan, error);
	if (r == 0 && place_groups(&stock, plan, ATTEMPT_FREE_FIRST, chosen, NULL) < 0) {
		stock_refill(&stock);
		r = place_groups(&stock, plan, ATTEMPT_MOST_LEFT, chosen, error);
	}
	if (r < 0)
		stock_describe(&stock, error);
	return r;
}

static void trace_choice(struct strv *trace, const struct want *want,
			 const struct candidate *candidate)
{
	static const char *const placements[] = {
		[PLACEMENT_SPREAD] = "spread",
		[PLACEMENT_PACK] = "pack",
		[PLACEMENT_ONE_PER_PF] = "onePerPf",
	};
	const struct hardware *hardware = candidate->hardware;
	const char *pf = hardware->pf_name[0] ? hardware->pf_name : hardware->pf_pci;

	trace_add(trace, "%s gets %s%s%s from pool \"%s\" (placement %s)%s",
		  want->settings.name[0] ? want->settings.name : "an interface", hardware->id,
		  hardware->is_vf ? " on PF " : "", hardware->is_vf ? pf : "", candidate->pool,
		  placements[want->interface->placement],
		  candidate->availability == CANDIDATE_SOON ? ", once it is free" : "");
}

int plan_choose(struct plan *plan, const struct candidate *candidates, size_t count,
		struct strv *trace, struct error *error)
{
	CLEANUP(pointer_free) const struct candidate **chosen = NULL;
	int r;

	chosen = calloc(plan->count + 1, sizeof(*chosen));
	if (!chosen)
		return error_no_memory(error);
	r = clash_check(plan, candidates, count, error);
	for (size_t i = 0; r == 0 && i < plan->count; i++)
		if (!chosen[i])
			r = choose_in_pool(plan, plan->wants[i].interface->pool, candidates, count,
					   chosen, error);
	if (r < 0)
		return r;
	plan->waits = false;
	for (size_t i = 0; i < plan->count; i++) {
		struct want *want = &plan->wants[i];

		plan->waits |= chosen[i]->availability == CANDIDATE_SOON;
		want->candidate = (size_t)(chosen[i] - candidates);
		trace_choice(trace, want, &candidates[want->candidate]);
	}
	return 0;
}
