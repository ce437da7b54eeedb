/* SPDX-License-Identifier: Apache-2.0 */
#include "sources/deviceplugin/rail_limit.h"

#include <sys/param.h>

#include "base/text.h"

/* What one pod of a policy takes of one resource. */
struct need {
	uint64_t units;
	uint64_t total; /* slots or Mbit/s, on a rail or not */
	uint64_t rails; /* a bit for each that has an amount */
	struct rail_amounts amounts;
};

/* Goes through the policies, and through each number of interfaces that their pods may ask for. */
struct cursor {
	const struct config *config;
	const struct pool *pool;
	enum resource_kind kind;
	size_t policy;
	uint32_t asked;
};

static void add_need(const struct cursor *cursor, const struct interface *interface,
		     struct need *need)
{
	const bool slots = cursor->kind == RESOURCE_SLOTS;
	const uint64_t amount = slots ? 1 : settings_vf(&interface->settings, VF_MIN_TX_RATE);
	uint32_t count = interface->count;

	if (interface->request.annotation)
		count = interface->own_rail && !interface->settings.bond.leg
				? interface->own_rail <= cursor->asked
				: MIN(cursor->asked, interface->request.max_count);
	for (uint32_t i = 0; amount && i < count; i++) {
		const uint32_t rail = interface_rail(interface, i);

		need->units += slots ? 1 : howmany(amount, cursor->pool->bandwidth_unit_mbps);
		need->total += amount;
		if (!rail)
			continue;
		need->rails |= UINT64_C(1) << (rail - 1);
		need->amounts.of[rail - 1] += amount;
	}
}

static bool next_need(struct cursor *cursor, struct need *ret)
{
	const struct policy *policy;
	uint32_t most = 0;

	if (cursor->policy == cursor->config->policy_count)
		return false;
	policy = &cursor->config->policies[cursor->policy];
	*ret = (struct need){ 0 };
	cursor->asked++;
	for (size_t i = 0; i < policy->interface_count; i++) {
		const struct interface *interface = &policy->interfaces[i];

		if (!text_equal(interface->pool, cursor->pool->name))
			continue;
		add_need(cursor, interface, ret);
		if (interface->request.annotation)
			most = MAX(most, interface->request.max_count);
	}
	if (cursor->asked >= most) {
		cursor->policy++;
		cursor->asked = 0;
	}
	return true;
}

static uint64_t pods_that_fit(const struct need *need, const struct rail_amounts *spare)
{
	uint64_t pods = UINT64_MAX, total = 0;

	for (size_t i = 0; i < ARRAY_SIZE(spare->of); i++) {
		total += spare->of[i];
		if (need->amounts.of[i])
			pods = MIN(pods, spare->of[i] / need->amounts.of[i]);
	}
	return total < need->total ? 0 : pods;
}

uint64_t rail_limit(const struct config *config, const struct pool *pool, enum resource_kind kind,
		    const struct rail_amounts *spare, uint64_t unbacked)
{
	uint64_t limit = UINT64_MAX, fewest = UINT64_MAX, largest = 0, ceiling = UINT64_MAX;
	struct need need;

	if (!pool->has_rails)
		return limit;
	for (struct cursor cursor = { config, pool, kind, 0, 0 }; next_need(&cursor, &need);)
		if (need.units)
			fewest = MIN(fewest, need.units);
	for (struct cursor cursor = { config, pool, kind, 0, 0 }; next_need(&cursor, &need);) {
		/* One unit short of another such pod is still room for a smaller one. */
		const uint64_t more = need.units > fewest ? need.units - 1 + unbacked : 0;
		const uint64_t pods = pods_that_fit(&need, spare);

		if (need.rails)
			limit = MIN(limit, pods * need.units + more);
		if (need.rails && pods == 0)
			ceiling = MIN(ceiling, more);
		if (pods > 0 && need.units > fewest)
			largest = MAX(largest, need.units + unbacked);
	}
	/* The room for small pods on their rails may be less than one large pod takes of all, which
	 * would then never come. So that gets its units, unless they let in a pod that fits
	 * nowhere. */
	return MAX(limit, MIN(largest, ceiling));
}

uint64_t rails_for_slots(const struct config *config, const struct pool *pool, uint64_t slots)
{
	struct cursor cursor = { config, pool, RESOURCE_SLOTS, 0, 0 };
	struct need need;

	while (pool->has_rails && next_need(&cursor, &need))
		if (need.rails && need.units == slots)
			return need.rails;
	return 0;
}
