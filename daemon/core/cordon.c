/* SPDX-License-Identifier: Apache-2.0 */
#include "core/cordon.h"

#include <strings.h>

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "core/device.h"
#include "core/progress.h"

struct device *cordon_find_device(const struct core *core, const char *name)
{
	for (size_t i = 0; i < core->device_count; i++) {
		struct device *device = core->devices[i];
		const struct hardware *hardware = device_hardware(device);
		const char *short_pci = text_after(hardware->pci, "0000:");

		if (!device_pool_name(device) || !name[0])
			continue;
		if (text_equal(device->id, name) || text_equal(hardware->name, name) ||
		    strcasecmp(hardware->pci, name) == 0 ||
		    (short_pci && strcasecmp(short_pci, name) == 0))
			return device;
	}
	return NULL;
}

int cordon_set(struct core *core, const char *target, bool closed, const char **ret_kind,
	       struct error *error)
{
	CLEANUP(cordons_clear) struct cordons changed = { 0 };
	const struct cordons previous = core->cordons;
	const bool is_pool = config_pool(core->config, target) ||
			     (!closed && strv_contains(&previous.pools, target));
	const struct device *device = is_pool ? NULL : cordon_find_device(core, target);
	const char *name = device ? device->id : target;
	struct strv *list = is_pool ? &changed.pools : &changed.devices;
	int r;

	if (!is_pool && !device && (closed || !strv_contains(&previous.devices, target)))
		return error_set(error, -ENOENT, "%s is neither a pool nor a device of one",
				 target);
	if (strv_add_all(&changed.pools, &previous.pools) < 0 ||
	    strv_add_all(&changed.devices, &previous.devices) < 0)
		return error_no_memory(error);
	strv_remove(list, name);
	if (closed && strv_add(list, name) < 0)
		return error_no_memory(error);
	r = cordons_save(core->paths.state_dir, &changed, error);
	if (r < 0)
		return r;

	core->cordons = changed;
	changed = previous;
	*ret_kind = is_pool ? "pool" : "device";
	log_info("%s %s %s", closed ? "cordoned" : "uncordoned", *ret_kind, name);
	progress_retry_failed(core, true);
	return 0;
}
