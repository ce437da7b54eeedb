/* SPDX-License-Identifier: Apache-2.0 */
#include "plan/shortage.h"

#include "plan/problem.h"

/* What the shelves that suit a want hold. */
struct supply {
	uint64_t devices;
	uint64_t pfs;
	uint64_t room_mbps;
};

static struct supply count_supply(const struct need *need, const struct rules *rules)
{
	const struct port *last = NULL;
	struct supply supply = { 0 };

	for (size_t i = 0; i < need->rack.count; i++) {
		const struct shelf *shelf = &need->rack.shelves[i];
		const size_t capacity = need_capacity(need, shelf, rules);

		supply.devices += capacity;
		if (!capacity || shelf->port == last)
			continue;
		last = shelf->port;
		supply.pfs++;
		supply.room_mbps += port_room_mbps(last, rules->soon);
	}
	return supply;
}

static bool falls_short(struct shortage shortage, struct shortage *ret)
{
	if (shortage.left < shortage.needed)
		*ret = shortage;
	return shortage.left < shortage.needed;
}

/* All the wants that are at least as hard to please must live on this one's supply. */
static bool lacks_supply(const struct demand *demand, const struct need *need,
			 const struct rules *rules, struct shortage *ret)
{
	const struct supply supply = count_supply(need, rules);
	uint64_t ifaces = 0, rate_mbps = 0;

	for (size_t i = 0; i < demand->count; i++) {
		const struct need *other = &demand->needs[i];

		if (!(need->pool & other->self) ||
		    (need_nodes(other, rules) & ~need_nodes(need, rules)) ||
		    need_rate_mbps(other, rules) < need_rate_mbps(need, rules))
			continue;
		ifaces |= other->self;
		rate_mbps += need_rate_mbps(other, rules);
	}
	return falls_short((struct shortage){ SHORT_OF_DEVICES, need, set_size(ifaces),
					      supply.devices },
			   ret) ||
	       (need->distinct &&
		falls_short((struct shortage){ SHORT_OF_PFS, need, set_size(ifaces & need->group),
					       supply.pfs },
			    ret)) ||
	       falls_short(
		       (struct shortage){ SHORT_OF_BANDWIDTH, need, rate_mbps, supply.room_mbps },
		       ret);
}

/* The Gale-Ryser condition: k groups get at most k devices from each PF. */
static bool lacks_pfs(const struct demand *demand, const struct need *need,
		      const struct rules *rules, struct shortage *ret)
{
	struct shortage shortage = { .kind = SHORT_OF_PFS_FOR_ALL, .need = need };
	size_t groups = 0;

	for (size_t i = 0; i < demand->count; i++) {
		const struct need *other = &demand->needs[i];

		if ((need->pool & other->self) && other->distinct &&
		    set_size(other->group) >= set_size(need->group)) {
			groups += need_leads(other, other->group);
			shortage.needed++;
		}
	}
	for (size_t i = 0; i < need->rack.count; i++) {
		const size_t left = shelf_left(&need->rack.shelves[i], rules->soon);

		shortage.left += left < groups ? left : groups;
	}
	return falls_short(shortage, ret);
}

bool shortage_find(const struct demand *demand, uint64_t ifaces, const struct rules *rules,
		   struct shortage *ret)
{
	for (size_t i = 0; i < demand->count; i++) {
		const struct need *need = &demand->needs[i];

		if ((ifaces & need->self) && need_leads(need, need->twins) &&
		    lacks_supply(demand, need, rules, ret))
			return true;
	}
	for (size_t i = 0; i < demand->count; i++) {
		const struct need *need = &demand->needs[i];

		if ((ifaces & need->self) && need->distinct && need_leads(need, need->group) &&
		    lacks_pfs(demand, need, rules, ret))
			return true;
	}
	return false;
}

bool shortage_exists(const struct demand *demand, uint64_t ifaces, const struct rules *rules)
{
	struct shortage shortage;

	return shortage_find(demand, ifaces, rules, &shortage);
}
