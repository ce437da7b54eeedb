/* SPDX-License-Identifier: Apache-2.0 */
#include "config/sections.h"

#include <linux/if_ether.h>

#include "base/array.h"
#include "base/text.h"
#include "vfplug.h"

#define DEFAULT_BANDWIDTH_UNIT_MBPS 1000U

static const struct choice modes[] = {
	[POOL_SRIOV] = { "sriov", POOL_SRIOV, CHOICE_LISTED },
	[POOL_HOST_DEVICE] = { "hostDevice", POOL_HOST_DEVICE, CHOICE_LISTED },
	[POOL_SHARED] = { "shared", POOL_SHARED, CHOICE_LISTED },
	{ 0 },
};

static const struct choice device_types[] = {
	{ "netdevice", DEVICE_TYPE_NETDEVICE, CHOICE_LISTED },
	{ "vfio-pci", DEVICE_TYPE_VFIO, CHOICE_LISTED },
	{ "vfio", DEVICE_TYPE_VFIO, CHOICE_ALIAS },
	{ 0 },
};

static const struct choice share_links[] = {
	{ "macvlan", SHARE_MACVLAN, CHOICE_LISTED },
	{ "ipvlan", SHARE_IPVLAN, CHOICE_LISTED },
	{ 0 },
};

static const struct choice rate_guarantees[] = {
	{ "hardware", RATE_BY_HARDWARE, CHOICE_LISTED },
	{ "admission", RATE_BY_ADMISSION, CHOICE_LISTED },
	{ 0 },
};

const char *pool_mode_name(enum pool_mode mode)
{
	return modes[mode].name;
}

static int read_bandwidth_unit(const struct value *value, void *target)
{
	const int r = scalar_read_rate(value, target);

	if (r == 0 && *(uint32_t *)target == 0)
		return value_expected(value, "a rate above zero, such as 1G or 100M");
	return r;
}

#define AT(member) .offset = offsetof(struct pool, member)

/* The kernel keeps the first two in an int. */
static const struct field rdma_limit_fields[] = {
	{ "hcaHandles", scalar_read_number, AT(rdma_limits.hca_handles), .min = 1,
	  .max = INT32_MAX },
	{ "hcaObjects", scalar_read_number, AT(rdma_limits.hca_objects), .min = 1,
	  .max = INT32_MAX },
	{ "memlock", scalar_read_size, AT(rdma_limits.memlock_bytes) },
	{ 0 },
};

static const struct field fields[] = {
	{ "name", scalar_read_name, AT(name), .max = POOL_NAME_MAX,
	  .required = "a name for policies to refer to" },
	{ "mode", scalar_read_choice, AT(mode), .choices = modes },
	{ "selectors", config_read_selectors, AT(selectors),
	  .required = "at least one selector, such as pfNames: [ens1f0]" },
	{ "numVfs", scalar_read_number, AT(num_vfs), .max = VFPLUG_DEVICES_MAX },
	{ "pfMtu", scalar_read_number, AT(pf_mtu), .min = ETH_MIN_MTU, .max = ETH_MAX_MTU },
	{ "reset", scalar_read_bool, AT(reset) },
	{ "requireCarrier", scalar_read_bool, AT(require_carrier) },
	{ "allowDefaultRoute", scalar_read_bool, AT(allow_default_route) },
	{ "allowNoIommu", scalar_read_bool, AT(allow_no_iommu) },
	{ "deviceType", scalar_read_choice, AT(device_type), .choices = device_types },
	{ "isRdma", scalar_read_bool, AT(is_rdma) },
	{ "rdmaHcaMax", scalar_read_number, AT(rdma_hca_max), .min = 1, .max = VFPLUG_DEVICES_MAX },
	{ "shareLink", scalar_read_choice, AT(share_link), .choices = share_links },
	{ "rdmaLimits", schema_read_section, .fields = rdma_limit_fields },
	{ "needVhostNet", scalar_read_bool, AT(need_vhost_net) },
	{ "rateGuarantee", scalar_read_choice, AT(rate_guarantee), .choices = rate_guarantees },
	{ "resourcePrefix", config_read_resource_prefix, AT(resource_prefix) },
	{ "bandwidthUnit", read_bandwidth_unit, AT(bandwidth_unit_mbps) },
	{ "dra", scalar_read_bool, AT(dra) },
	{ "requireRequest", scalar_read_bool, AT(require_request) },
	{ "requireBandwidthRequest", scalar_read_bool, AT(require_bandwidth_request) },
	{ "nodeSelector", config_read_node_selector, AT(selection) },
	{ 0 },
};

/* These say nothing of a PF, so with one of them the pool might change a PF that it never uses. */
static const char *key_for_vfs_alone(const struct selectors *selectors)
{
	return selectors->drivers.count		? "drivers"
	       : selectors->pci_addresses.count ? "pciAddresses"
	       : selectors->if_names.count	? "ifNames"
	       : selectors->mac_addresses.count ? "macAddresses"
						: NULL;
}

static int check_vfs(const struct value *value, const struct pool *pool)
{
	const struct value selectors = value_with(value, node_get(value->node, "selectors"));
	const char *pf_key = pool->selectors.pf_names.count	  ? "pfNames"
			     : pool->selectors.root_devices.count ? "rootDevices"
								  : NULL;
	const char *change = pool->num_vfs >= 0 ? "numVfs" : pool->pf_mtu ? "pfMtu" : NULL;
	const char *vf_key = key_for_vfs_alone(&pool->selectors);

	if (pool->mode == POOL_HOST_DEVICE && (pf_key || pool->selectors.pf_devices.count))
		return value_refuse_key(
			&selectors, pf_key ?: "pfDevices",
			"%s selects VFs, and a hostDevice pool has none; use ifNames or pciAddresses, or mode: sriov",
			pf_key ?: "pfDevices");
	if (pool->mode != POOL_SRIOV && pool->num_vfs >= 0)
		return value_refuse_key(
			value, "numVfs", "a %s pool %s no VFs; remove numVfs, or use mode: sriov",
			pool_mode_name(pool->mode), pool->mode == POOL_SHARED ? "creates" : "has");
	if (pool->mode != POOL_SRIOV && pool->pf_mtu)
		return value_refuse_key(value, "pfMtu",
					"a %s pool changes no PF; remove pfMtu, or use mode: sriov",
					pool_mode_name(pool->mode));
	if (change && !pf_key && vf_key)
		return value_refuse_key(
			value, change,
			"%s does not know which PFs are meant, since %s describes only VFs; add pfNames or rootDevices to the selectors, or select by vendors, devices and pfDevices",
			change, vf_key);
	if (pool->mode != POOL_SRIOV && pool->rate_guarantee == RATE_BY_ADMISSION)
		return value_refuse_key(
			value, "rateGuarantee",
			"rateGuarantee is about minTxRate, which a %s pool does not take; remove it, or use mode: sriov",
			pool_mode_name(pool->mode));
	if (pool->mode != POOL_SRIOV && pool->require_bandwidth_request)
		return value_refuse_key(
			value, "requireBandwidthRequest",
			"a %s pool has no bandwidth to request; remove requireBandwidthRequest, or use mode: sriov",
			pool_mode_name(pool->mode));
	return 0;
}

static int check_vfio(const struct value *value, const struct pool *pool)
{
	if (pool->device_type != DEVICE_TYPE_VFIO && pool->allow_no_iommu)
		return value_refuse_key(
			value, "allowNoIommu",
			"allowNoIommu is for devices that are bound to vfio-pci; remove it, or add deviceType: vfio-pci");
	if (pool->device_type != DEVICE_TYPE_VFIO)
		return 0;
	if (pool->mode == POOL_SHARED)
		return value_refuse_key(
			value, "deviceType",
			"a device that is bound to vfio-pci cannot be shared; remove deviceType, or use mode: sriov or hostDevice");
	if (pool->is_rdma)
		return value_refuse_key(
			value, "isRdma",
			"a VF bound to vfio-pci has no RDMA device; remove isRdma, or for DPDK on mlx5, which keeps the kernel driver, use deviceType: netdevice with isRdma: true");
	return 0;
}

static int check_sharing(const struct value *value, const struct pool *pool)
{
	if (pool->mode != POOL_SHARED && pool->rdma_hca_max)
		return value_refuse_key(
			value, "rdmaHcaMax",
			"rdmaHcaMax counts the workloads that share an HCA, and this pool's mode is %s; remove it, or use mode: shared",
			pool_mode_name(pool->mode));
	if (pool->mode != POOL_SHARED && node_find(value->node, "shareLink"))
		return value_refuse_key(
			value, "shareLink",
			"shareLink is the link that a share gets, and this pool's mode is %s; remove it, or use mode: shared",
			pool_mode_name(pool->mode));
	if (pool->mode != POOL_SHARED)
		return 0;
	if (!pool->rdma_hca_max)
		return value_refuse_key(
			value, "mode",
			"rdmaHcaMax is missing in a shared pool; expected how many workloads may share each HCA, from 1 to %u",
			VFPLUG_DEVICES_MAX);
	if (!pool->is_rdma)
		return value_refuse_key(
			value, "isRdma",
			"a shared pool always shares an RDMA device; remove isRdma, or use another mode");
	if (pool->reset)
		return value_refuse_key(
			value, "reset",
			"a shared HCA is not reset, since others are using it; remove reset");
	return 0;
}

static int check_pool(const struct value *value, const struct pool *pool)
{
	int r = check_vfs(value, pool);

	if (r == 0)
		r = check_vfio(value, pool);
	if (r == 0)
		r = check_sharing(value, pool);
	if (r == 0 && pool->allow_default_route &&
	    (pool->mode == POOL_SHARED || pool->device_type == DEVICE_TYPE_VFIO))
		return value_refuse_key(
			value, "allowDefaultRoute",
			"allowDefaultRoute is for links that move into a workload, and %s; remove it",
			pool->mode == POOL_SHARED
				? "a shared one stays on the host"
				: "only a NIC without addresses is bound to vfio-pci");
	if (r == 0 && !pool->is_rdma &&
	    (pool->rdma_limits.hca_handles || pool->rdma_limits.hca_objects ||
	     pool->rdma_limits.memlock_bytes))
		return value_refuse_key(
			value, "rdmaLimits",
			"rdmaLimits has no RDMA device to limit; add isRdma: true, or remove it");
	return r;
}

int config_add_pool(const struct value *value, void *target)
{
	struct config *config = target;
	struct pool *pool = ARRAY_ADD(config->pools, config->pool_count);
	int r;

	if (!pool || ARRAY_APPEND(value->draft->pools, value->draft->pool_count, value->node) < 0)
		return error_no_memory(value->error);
	*pool = (struct pool){ .mode = POOL_SRIOV,
			       .num_vfs = -1,
			       .require_carrier = true,
			       .bandwidth_unit_mbps = DEFAULT_BANDWIDTH_UNIT_MBPS };
	r = schema_read(value, fields, pool);
	pool->has_node_selector =
		value->draft->file_has_node_selector || node_find(value->node, "nodeSelector");
	pool->selection = value->draft->file_selection ?: pool->selection;
	if (pool->mode == POOL_SHARED && !node_find(value->node, "isRdma"))
		pool->is_rdma = true;
	return r < 0 ? r : check_pool(value, pool);
}

void config_clear_pool(struct pool *pool)
{
	free(pool->name);
	free(pool->resource_prefix);
	strv_clear(&pool->rails);
	config_clear_selectors(&pool->selectors);
}

const struct pool *config_pool(const struct config *config, const char *name)
{
	for (size_t i = 0; i < config->pool_count; i++)
		if (text_equal(config->pools[i].name, name))
			return &config->pools[i];
	return NULL;
}
