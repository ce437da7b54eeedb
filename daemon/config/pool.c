/* SPDX-License-Identifier: Apache-2.0 */
#include "config/pool.h"

#include "base/array.h"
#include "config/draft.h"
#include "config/scalar.h"
#include "config/selectors.h"
#include "vfplug.h"

static const struct choice modes[] = {
	[POOL_SRIOV] = { "sriov", POOL_SRIOV, CHOICE_LISTED },
	[POOL_HOST_DEVICE] = { "hostDevice", POOL_HOST_DEVICE, CHOICE_LISTED },
	{ "shared", 0, CHOICE_UNSUPPORTED },
	{ 0 },
};

static const struct choice device_types[] = {
	{ "netdevice", 0, CHOICE_LISTED },
	{ "vfio-pci", 0, CHOICE_UNSUPPORTED },
	{ 0 },
};

const char *pool_mode_name(enum pool_mode mode)
{
	return modes[mode].name;
}

static int check_is_rdma(const struct value *value, void *target)
{
	bool is_rdma = false;
	const int r = scalar_read_bool(value, &is_rdma);

	(void)target;
	if (is_rdma)
		return value_refuse(
			value,
			"this version of vfplug does not support isRdma: true; expected false");
	return r;
}

#define AT(member) .offset = offsetof(struct pool, member)

static const struct field fields[] = {
	{ "name", scalar_read_name, AT(name), .max = POOL_NAME_MAX,
	  .required = "a name for policies to refer to" },
	{ "mode", scalar_read_choice, AT(mode), .choices = modes },
	{ "selectors", config_read_selectors, AT(selectors),
	  .required = "at least one selector, such as pfNames: [ens1f0]" },
	{ "numVfs", scalar_read_number, AT(num_vfs), .max = VFPLUG_DEVICES_MAX },
	{ "reset", scalar_read_bool, AT(reset) },
	{ "requireCarrier", scalar_read_bool, AT(require_carrier) },
	{ "deviceType", scalar_check_choice, .choices = device_types },
	{ "isRdma", .read = check_is_rdma },
	{ .key = "rdmaHcaMax" },
	{ .key = "rdmaLimits" },
	{ .key = "needVhostNet" },
	{ .key = "rateGuarantee" },
	{ .key = "bandwidthUnit" },
	{ .key = "requireRequest" },
	{ 0 },
};

static int check_pool(const struct value *value, const struct pool *pool)
{
	const struct value selectors =
		value_with(value, node_find(value->node, "selectors")->value);
	const char *pf_key = pool->selectors.pf_names.count	  ? "pfNames"
			     : pool->selectors.root_devices.count ? "rootDevices"
								  : NULL;

	if (pool->mode == POOL_HOST_DEVICE && pf_key)
		return value_refuse_key(
			&selectors, pf_key,
			"%s selects VFs, and a hostDevice pool has none; use ifNames or pciAddresses, or mode: sriov",
			pf_key);
	if (pool->mode == POOL_HOST_DEVICE && pool->num_vfs >= 0)
		return value_refuse_key(
			value, "numVfs",
			"a hostDevice pool has no VFs; remove numVfs, or use mode: sriov");
	if (pool->num_vfs >= 0 && !pf_key)
		return value_refuse_key(
			value, "numVfs",
			"numVfs does not know which PFs are meant; add pfNames or rootDevices to the selectors");
	return 0;
}

int config_add_pool(const struct value *value, void *target)
{
	struct config *config = target;
	struct pool *pool = ARRAY_ADD(config->pools, config->pool_count);
	const struct node **origin = ARRAY_ADD(value->draft->pools, value->draft->pool_count);
	int r;

	if (!pool || !origin)
		return error_no_memory(value->error);
	*origin = value->node;
	*pool = (struct pool){ .mode = POOL_SRIOV, .num_vfs = -1, .require_carrier = true };
	r = schema_read(value, fields, pool);
	return r < 0 ? r : check_pool(value, pool);
}

void config_clear_pool(struct pool *pool)
{
	free(pool->name);
	config_clear_selectors(&pool->selectors);
}
