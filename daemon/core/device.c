/* SPDX-License-Identifier: Apache-2.0 */
#include "core/device.h"

#include "base/array.h"
#include "base/text.h"
#include "core/attachment.h"
#include "kernel/pci/pci_function.h"
#include "store/mtu_change.h"

size_t device_position(const struct core *core, const char *id)
{
	return ARRAY_LOWER_BOUND(core->device_count, i, strcmp(core->devices[i]->id, id) < 0);
}

struct device *device_find(const struct core *core, const char *id)
{
	const size_t i = device_position(core, id);

	return i < core->device_count && text_equal(core->devices[i]->id, id) ? core->devices[i]
									      : NULL;
}

struct device *device_ensure(struct core *core, const char *id)
{
	struct device *device = device_find(core, id);
	const size_t i = device_position(core, id);

	if (device)
		return device;
	device = calloc(1, sizeof(*device));
	if (!device || !ARRAY_INSERT(core->devices, core->device_count, i)) {
		free(device);
		return NULL;
	}
	TEXT_COPY(device->id, id);
	TEXT_COPY(device->info.hardware.id, id);
	TEXT_COPY(device->share_of, hardware_hca_of(id).text);
	device->info.hardware.numa_node = -1;
	if (pci_function_is_address(id)) {
		device->original_driver = original_driver_load(core->paths.runtime_dir, id);
		device->mtu_change = mtu_change_load(core->paths.runtime_dir, id);
	}
	core->devices[i] = device;
	return device;
}

enum device_lease device_lease(const struct device *device)
{
	if (device->lease_error)
		return DEVICE_LEASE_LOST;
	return device->attachment ? DEVICE_LEASED : DEVICE_UNLEASED;
}

bool device_is_settling(const struct device *device)
{
	return device->settling_until_usec && device->settling_until_usec > clock_now_usec();
}

const char *device_pool_name(const struct device *device)
{
	if (device->attachment)
		return device->attachment->lease->pool;
	if (device->pool)
		return device->pool->name;
	return device->lease_error ? "" : NULL;
}

bool device_is_hca(const struct device *device)
{
	return device->pool && (pool_flags(device->pool) & KIND_SHARED) && !device->share_of[0] &&
	       device_lease(device) == DEVICE_UNLEASED;
}

const struct hardware *device_hardware(const struct device *device)
{
	return device->attachment ? &device->attachment->lease->hardware : &device->info.hardware;
}
