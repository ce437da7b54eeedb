/* SPDX-License-Identifier: Apache-2.0 */
#include "plan/shortage.h"

#include "plan/problem.h"

/* What the groups that suit an item hold. */
struct supply {
	uint64_t devices;
	uint64_t pfs;
	uint64_t room_mbps;
};

static struct supply count_supply(const struct item *item, const struct rules *rules)
{
	const struct pf_capacity *last = NULL;
	struct supply supply = { 0 };

	FOR_EACH_GROUP(group, item->pool) {
		const size_t fitting = item_room(item, group, rules);

		supply.devices += fitting;
		if (!fitting || group->pf == last)
			continue;
		last = group->pf;
		supply.pfs++;
		supply.room_mbps += pf_room_mbps(last, rules->soon);
	}
	return supply;
}

static bool falls_short(struct shortage shortage, struct shortage *ret)
{
	if (shortage.left < shortage.needed)
		*ret = shortage;
	return shortage.left < shortage.needed;
}

/* All the items that are at least as hard to please must live on this one's supply. */
static bool lacks_supply(const struct problem *problem, const struct item *item,
			 const struct rules *rules, struct shortage *ret)
{
	const struct supply supply = count_supply(item, rules);
	uint64_t ifaces = 0, rate_mbps = 0;

	FOR_EACH_ITEM(other, problem, item->same_pool) {
		if ((item_nodes(other, rules) & ~item_nodes(item, rules)) ||
		    (item->rail && other->rail != item->rail) || (item->needs & ~other->needs) ||
		    (item->iface->pin && other->iface->pin != item->iface->pin) ||
		    item_rate_mbps(other, rules) < item_rate_mbps(item, rules))
			continue;
		ifaces |= other->self;
		rate_mbps += item_rate_mbps(other, rules);
	}
	return falls_short((struct shortage){ SHORT_OF_DEVICES, item, set_size(ifaces),
					      supply.devices },
			   ret) ||
	       (item->distinct &&
		falls_short((struct shortage){ SHORT_OF_PFS, item,
					       set_size(ifaces & item->siblings), supply.pfs },
			    ret)) ||
	       falls_short(
		       (struct shortage){ SHORT_OF_BANDWIDTH, item, rate_mbps, supply.room_mbps },
		       ret);
}

/* The Gale-Ryser condition: k sets of siblings get at most k devices from each PF. */
static bool lacks_pfs(const struct problem *problem, const struct item *item,
		      const struct rules *rules, struct shortage *ret)
{
	struct shortage shortage = { .kind = SHORT_OF_PFS_FOR_ALL, .item = item };
	size_t sets = 0;

	FOR_EACH_ITEM(other, problem, item->same_pool) {
		if (other->distinct && set_size(other->siblings) >= set_size(item->siblings)) {
			sets += item_leads(other, other->siblings);
			shortage.needed++;
		}
	}
	FOR_EACH_GROUP(group, item->pool) {
		const size_t left = group_left(group, rules->soon);

		shortage.left += left < sets ? left : sets;
	}
	return falls_short(shortage, ret);
}

bool shortage_find(const struct problem *problem, uint64_t ifaces, const struct rules *rules,
		   struct shortage *ret)
{
	FOR_EACH_ITEM(item, problem, ifaces)
		if (item_leads(item, item->identical) && lacks_supply(problem, item, rules, ret))
			return true;
	FOR_EACH_ITEM(item, problem, ifaces)
		if (item->distinct && item_leads(item, item->siblings) &&
		    lacks_pfs(problem, item, rules, ret))
			return true;
	return false;
}
