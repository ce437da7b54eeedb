/* SPDX-License-Identifier: Apache-2.0 */
#include "plan/bandwidth.h"

#include "base/text.h"

static bool reserves_bandwidth(const struct config *config, const struct pool *pool)
{
	for (size_t i = 0; i < config->policy_count; i++)
		for (size_t j = 0; j < config->policies[i].interface_count; j++) {
			const struct interface *interface = &config->policies[i].interfaces[j];

			if (text_equal(interface->pool, pool->name) &&
			    (interface->settings.vf.value[VF_MIN_TX_RATE] ||
			     interface->request.allow_min_tx_rate))
				return true;
		}
	return false;
}

uint64_t bandwidth_part_mbps(const struct config *config, const struct capacity *capacity,
			     const struct pf_capacity *pf, const struct pool *pool)
{
	uint64_t own = 0, all = 0, reserving = 0;

	for (size_t i = 0; i < capacity->group_count; i++) {
		const struct device_group *group = &capacity->groups[i];
		const struct pool *other =
			group->pf == pf ? config_pool(config, group->pool) : NULL;

		if (!other)
			continue;
		all += group->member_count;
		own += other == pool ? group->member_count : 0;
		reserving += reserves_bandwidth(config, other) ? group->member_count : 0;
	}
	if (!all || (reserving && !reserves_bandwidth(config, pool)))
		return 0;
	return pf->speed_mbps * own / (reserving ?: all);
}
