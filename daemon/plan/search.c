/* SPDX-License-Identifier: Apache-2.0 */
#include "plan/search.h"

#include "plan/problem.h"
#include "plan/shortage.h"

/* How often a search may look at a shelf after dead ends, which is some milliseconds of work.
 * Getting to the first dead end is free, so the largest plan on the largest node is never cut. */
#define LOOKS_MAX 500000L

struct search {
	const struct rules *rules;
	struct need *order[VFPLUG_INTERFACES_MAX];
	size_t count;
	uint64_t unplaced;
	long looks_left;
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
static struct rank rank_need(const struct need *need, const struct rules *rules)
{
	return (struct rank){ { -(long)need_rate_mbps(need, rules), !need->distinct,
				(long)set_size(need_nodes(need, rules)),
				need->iface->interface->placement != PLACEMENT_PACK } };
}

static void add_in_order(struct search *search, struct need *need)
{
	const struct rank rank = rank_need(need, search->rules);
	size_t slot = search->count++;

	for (; slot > 0; slot--) {
		const struct rank earlier = rank_need(search->order[slot - 1], search->rules);

		if (compare_ranks(&earlier, &rank) <= 0)
			break;
		search->order[slot] = search->order[slot - 1];
	}
	search->order[slot] = need;
}

/* Groups that need different PFs are all met, whenever anything meets them, by taking from the PFs
 * with the most left (Ryser's construction). So without preferences they need no backtracking. */
static struct rank rank_shelf(const struct search *search, const struct need *need,
			      const struct shelf *shelf, size_t capacity)
{
	const struct rules now = { .any_node = true };
	const enum placement placement = need->iface->interface->placement;
	const long capacity_now =
		search->rules->soon ? (long)need_capacity(need, shelf, &now) : (long)capacity;
	const long room = capacity_now ? capacity_now : (long)capacity;
	const bool fits = room >= (long)set_size(need->group & search->unplaced);
	const long group_use = (long)set_size(shelf->port->ifaces & need->group);
	const long taken = (long)(shelf->taken + shelf->planned);
	const long left = (long)shelf_left(shelf, search->rules->soon);
	const bool waits = !capacity_now;
	const bool remote = !shelf_is_on(shelf, need->near_nodes);
	const long farness = need->iface->numa == NUMA_IGNORE ? 0 : -(long)shelf->nearness;

	if (search->rules->plain)
		return (struct rank){ { -(long)capacity, -left } };
	if (placement == PLACEMENT_SPREAD)
		return (struct rank){ { waits, remote, group_use, farness, taken } };
	/* Stay on a PF. Else the fullest that holds all the rest, or the one that holds most. */
	if (placement == PLACEMENT_PACK)
		return (struct rank){ { waits, remote, !group_use, !fits, farness,
					fits ? room : -room, -taken } };
	return (struct rank){ { waits, remote, farness, -capacity_now, -left, taken } };
}

static const struct candidate *next_member(const struct shelf *shelf)
{
	return shelf->members[shelf->planned];
}

/* Where a twin has failed, this want would too: the two could trade places. */
static struct shelf *best_shelf(struct search *search, const struct need *need)
{
	struct rank best_rank = { 0 };
	struct shelf *best = NULL;

	search->looks_left -= (long)need->rack.count;
	for (size_t i = 0; i < need->rack.count; i++) {
		struct shelf *shelf = &need->rack.shelves[i];
		const size_t capacity = need_capacity(need, shelf, search->rules);
		struct rank rank;
		int order;

		if (!capacity || (shelf->dead_ends & need->twins) ||
		    (need->distinct && (shelf->port->ifaces & need->group)))
			continue;
		rank = rank_shelf(search, need, shelf, capacity);
		order = compare_ranks(&rank, &best_rank);
		if (!best || order < 0 || (order == 0 && next_member(shelf) < next_member(best))) {
			best = shelf;
			best_rank = rank;
		}
	}
	return best;
}

static void take(struct search *search, struct need *need, struct shelf *shelf)
{
	need->shelf = shelf;
	need->chosen = next_member(shelf);
	shelf->planned++;
	shelf->port->planned_mbps += need->rate_mbps;
	shelf->port->ifaces |= need->self;
	search->unplaced &= ~need->self;
}

static void reattach(struct search *search, struct need *need)
{
	struct shelf *shelf = TAKE_PTR(need->shelf);

	need->chosen = NULL;
	shelf->planned--;
	shelf->port->planned_mbps -= need->rate_mbps;
	shelf->port->ifaces &= ~need->self;
	search->unplaced |= need->self;
}

/* The wants that keep some unplaced one off their PF. */
static uint64_t exclusive_ifaces(const struct search *search)
{
	uint64_t ifaces = 0;

	for (size_t i = 0; i < search->count; i++)
		if (search->order[i]->distinct && !search->order[i]->shelf)
			ifaces |= search->order[i]->group;
	return ifaces;
}

/* Whether the rest of the search could not tell the two apart. */
static bool are_alike(const struct shelf *a, const struct shelf *b, uint64_t exclusive, bool soon)
{
	return a->port->shelf_count == 1 && b->port->shelf_count == 1 &&
	       a->numa_node == b->numa_node && shelf_left(a, soon) == shelf_left(b, soon) &&
	       port_room_mbps(a->port, soon) == port_room_mbps(b->port, soon) &&
	       !((a->port->ifaces | b->port->ifaces) & exclusive);
}

static void mark_dead_end(struct search *search, const struct need *need, struct shelf *tried)
{
	const uint64_t exclusive = exclusive_ifaces(search);

	search->looks_left -= (long)need->rack.count;
	tried->dead_ends |= need->self;
	for (size_t i = 0; i < need->rack.count; i++)
		if (are_alike(tried, &need->rack.shelves[i], exclusive, search->rules->soon))
			need->rack.shelves[i].dead_ends |= need->self;
}

static enum search_result place_from(struct search *search, size_t depth)
{
	enum search_result result = SEARCH_IMPOSSIBLE;
	struct shelf *shelf;
	struct need *need;

	if (depth == search->count)
		return SEARCH_PLACED;
	if (search->looks_left < 0)
		return SEARCH_GAVE_UP;
	need = search->order[depth];
	while (result == SEARCH_IMPOSSIBLE && (shelf = best_shelf(search, need))) {
		take(search, need, shelf);
		result = place_from(search, depth + 1);
		if (result != SEARCH_PLACED) {
			reattach(search, need);
			mark_dead_end(search, need, shelf);
		}
	}
	for (size_t i = 0; i < need->rack.count; i++)
		need->rack.shelves[i].dead_ends &= ~need->self;
	return result;
}

static enum search_result run(struct demand *demand, uint64_t ifaces, const struct rules *rules,
			      bool keep)
{
	struct search search = { .rules = rules, .unplaced = ifaces, .looks_left = LOOKS_MAX };
	enum search_result result;

	if (shortage_exists(demand, ifaces, rules))
		return SEARCH_IMPOSSIBLE;
	for (size_t i = 0; i < demand->count; i++)
		if (ifaces & demand->needs[i].self) {
			add_in_order(&search, &demand->needs[i]);
			search.looks_left += (long)demand->needs[i].rack.count;
		}
	result = place_from(&search, 0);
	for (size_t i = 0; result == SEARCH_PLACED && !keep && i < search.count; i++)
		reattach(&search, search.order[i]);
	return result;
}

enum search_result search_place(struct demand *demand, uint64_t ifaces, const struct rules *rules)
{
	return run(demand, ifaces, rules, true);
}

enum search_result search_probe(struct demand *demand, uint64_t ifaces, const struct rules *rules)
{
	return run(demand, ifaces, rules, false);
}
