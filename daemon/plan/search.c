/* SPDX-License-Identifier: Apache-2.0 */
#include "plan/search.h"

#include "plan/problem.h"
#include "plan/shortage.h"

/* How often a search may look at a group after dead ends, which is some milliseconds of work.
 * Getting to the first dead end is free, so the largest plan on the largest node is never cut. */
#define LOOKS_MAX 500000L

struct search {
	const struct rules *rules;
	struct item *order[VFPLUG_INTERFACES_MAX];
	size_t count;
	uint64_t unplaced;
	long looks_left;
	uint32_t last_rail; /* that an item must be on */
};

/* Lower is better, and earlier terms weigh more. */
struct rank {
	long terms[8];
};

static int compare_ranks(const struct rank *a, const struct rank *b)
{
	for (size_t i = 0; i < ARRAY_SIZE(a->terms); i++)
		if (a->terms[i] != b->terms[i])
			return a->terms[i] < b->terms[i] ? -1 : 1;
	return 0;
}

/* The hardest to please go first. */
static struct rank rank_item(const struct item *item, const struct rules *rules)
{
	return (struct rank){ { !item->rail, -(long)item_rate_mbps(item, rules), !item->distinct,
				(long)set_size(item_nodes(item, rules)),
				item->iface->interface->placement != PLACEMENT_PACK } };
}

static void add_in_order(struct search *search, struct item *item)
{
	const struct rank rank = rank_item(item, search->rules);
	size_t slot = search->count++;

	for (; slot > 0; slot--) {
		const struct rank earlier = rank_item(search->order[slot - 1], search->rules);

		if (compare_ranks(&earlier, &rank) <= 0)
			break;
		search->order[slot] = search->order[slot - 1];
	}
	search->order[slot] = item;
}

/* Sets of siblings that need different PFs are all met, whenever anything meets them, by taking
 * from the PFs with the most left (Ryser's construction). So without preferences they need no
 * backtracking. */
static struct rank rank_group(const struct search *search, const struct item *item,
			      const struct device_group *group, size_t fitting)
{
	const struct rules now = { .any_node = true };
	const enum placement placement = item->iface->interface->placement;
	const long room_now =
		search->rules->soon ? (long)item_room(item, group, &now) : (long)fitting;
	const long room = room_now ? room_now : (long)fitting;
	const bool fits = room >= (long)set_size(item->siblings & search->unplaced);
	const long sibling_count = (long)set_size(group->pf->ifaces & item->siblings);
	const long taken = (long)(group->taken + group->planned);
	const long left = (long)group_left(group, search->rules->soon);
	const bool waits = !room_now;
	const bool remote = !group_is_on(group, item->near_nodes);
	const long farness = item->iface->numa == NUMA_IGNORE ? 0 : -(long)group->nearness;

	if (search->rules->plain)
		return (struct rank){ { -(long)fitting, -left } };
	if (placement == PLACEMENT_SPREAD)
		return (struct rank){ { waits, remote, sibling_count, farness, taken } };
	/* Stay on a PF. Else the fullest that holds all the rest, or the one that holds most. */
	if (placement == PLACEMENT_PACK)
		return (struct rank){ { waits, remote, !sibling_count, !fits, farness,
					fits ? room : -room, -taken } };
	return (struct rank){ { waits, remote, farness, -room_now, -left, taken } };
}

static const struct candidate *next_member(const struct device_group *group)
{
	return group->members[group->planned];
}

/* Where an identical item has failed, this item would too: the two could trade places. */
static struct device_group *best_group(struct search *search, const struct item *item)
{
	struct rank best_rank = { 0 };
	struct device_group *best = NULL;

	search->looks_left -= (long)item->pool.count;
	FOR_EACH_GROUP(group, item->pool) {
		const size_t fitting = item_room(item, group, search->rules);
		struct rank rank;
		int order;

		if (!fitting || (group->dead_ends & item->identical) ||
		    (item->distinct && (group->pf->ifaces & item->siblings)))
			continue;
		rank = rank_group(search, item, group, fitting);
		order = compare_ranks(&rank, &best_rank);
		if (!best || order < 0 || (order == 0 && next_member(group) < next_member(best))) {
			best = group;
			best_rank = rank;
		}
	}
	return best;
}

static void take(struct search *search, struct item *item, struct device_group *group)
{
	item->group = group;
	item->chosen = next_member(group);
	group->planned++;
	group->pf->planned_mbps += item->rate_mbps;
	group->pf->ifaces |= item->self;
	search->unplaced &= ~item->self;
}

static void undo_take(struct search *search, struct item *item)
{
	struct device_group *group = TAKE_PTR(item->group);

	item->chosen = NULL;
	group->planned--;
	group->pf->planned_mbps -= item->rate_mbps;
	group->pf->ifaces &= ~item->self;
	search->unplaced |= item->self;
}

/* The items that keep some unplaced one off their PF. */
static uint64_t exclusive_ifaces(const struct search *search)
{
	uint64_t ifaces = 0;

	for (size_t i = 0; i < search->count; i++)
		if (search->order[i]->distinct && !search->order[i]->group)
			ifaces |= search->order[i]->siblings;
	return ifaces;
}

/* Whether the rest of the search could not tell the two apart. */
static bool are_alike(const struct search *search, const struct device_group *a,
		      const struct device_group *b, uint64_t exclusive)
{
	const bool soon = search->rules->soon;

	return a->rail > search->last_rail && b->rail > search->last_rail &&
	       a->pf->group_count == 1 && b->pf->group_count == 1 && a->numa_node == b->numa_node &&
	       a->lacks == b->lacks && a->pin == b->pin &&
	       group_left(a, soon) == group_left(b, soon) &&
	       pf_room_mbps(a->pf, soon) == pf_room_mbps(b->pf, soon) &&
	       !((a->pf->ifaces | b->pf->ifaces) & exclusive);
}

static void mark_dead_end(struct search *search, const struct item *item,
			  struct device_group *tried)
{
	const uint64_t exclusive = exclusive_ifaces(search);

	search->looks_left -= (long)item->pool.count;
	tried->dead_ends |= item->self;
	FOR_EACH_GROUP(group, item->pool)
		if (are_alike(search, tried, group, exclusive))
			group->dead_ends |= item->self;
}

static enum search_result place_from(struct search *search, size_t depth)
{
	enum search_result result = SEARCH_IMPOSSIBLE;
	struct device_group *group;
	struct item *item;

	if (depth == search->count)
		return SEARCH_PLACED;
	if (search->looks_left < 0)
		return SEARCH_GAVE_UP;
	item = search->order[depth];
	while (result == SEARCH_IMPOSSIBLE && (group = best_group(search, item))) {
		take(search, item, group);
		result = place_from(search, depth + 1);
		if (result != SEARCH_PLACED) {
			undo_take(search, item);
			mark_dead_end(search, item, group);
		}
	}
	FOR_EACH_GROUP(tried, item->pool)
		tried->dead_ends &= ~item->self;
	return result;
}

enum search_result search_place(struct problem *problem, uint64_t ifaces, const struct rules *rules)
{
	struct search search = { .rules = rules, .unplaced = ifaces, .looks_left = LOOKS_MAX };
	enum search_result result;
	struct shortage shortage;

	if (shortage_find(problem, ifaces, rules, &shortage))
		return SEARCH_IMPOSSIBLE;
	FOR_EACH_ITEM(item, problem, ifaces) {
		add_in_order(&search, item);
		if (item->rail > search.last_rail)
			search.last_rail = item->rail;
		search.looks_left += (long)item->pool.count;
	}
	result = place_from(&search, 0);
	for (size_t i = 0; result == SEARCH_PLACED && rules->dry_run && i < search.count; i++)
		undo_take(&search, search.order[i]);
	return result;
}
