/* SPDX-License-Identifier: Apache-2.0 */
#include "config/bond_pool.h"

#include "base/text.h"

const struct node *config_pool_node(const struct interface *interface, const struct node *map)
{
	const struct node_pair *second = node_find(node_get(map, "bond"), "secondPool");

	return second && interface->settings.bond.leg == BOND_SECOND_LEG ? second->value
									 : node_get(map, "pool");
}

int config_check_bond_pool(const struct interface *interface, const struct pool *pool,
			   const struct node *map, struct error *error)
{
	const struct settings *settings = &interface->settings;
	const struct place place = node_find(map, "bond")->key->place;

	if (pool->mode == POOL_SHARED || pool->device_type == DEVICE_TYPE_VFIO)
		return place_refuse(
			place, error,
			"a bond needs links that move into the workload, and %s is a %s pool; use another",
			QUOTED(pool->name), pool->mode == POOL_SHARED ? "shared" : "vfio-pci");
	if (pool->is_rdma)
		return place_refuse(
			place, error,
			"pool %s has isRdma, and queue pairs do not follow a bond to its other leg; use a pool without it",
			QUOTED(pool->name));
	if (pool->mode == POOL_SRIOV && bond_sets_macs(&settings->bond) &&
	    (!settings_vf(settings, VF_TRUST) || !settings->vf.present[VF_SPOOF_CHECK] ||
	     settings_vf(settings, VF_SPOOF_CHECK)))
		return place_refuse(
			place, error,
			"this failOverMac changes the VFs' MACs; add trust: true and spoofChk: false, or use failOverMac: active");
	return 0;
}
