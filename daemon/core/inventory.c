/* SPDX-License-Identifier: Apache-2.0 */
#include "core/inventory.h"

#include <sys/param.h>

#include "attach/locate.h"
#include "base/array.h"
#include "base/loop.h"
#include "base/text.h"
#include "core/attachment_list.h"
#include "core/carrier.h"
#include "core/shares.h"
#include "kernel/scan/card.h"
#include "plan/select.h"
#include "store/mtu_change.h"

#include "vfplug.h"

#define SETTLING_USEC (30 * USEC_PER_SEC)
/* Long enough for an attach, which raises events itself, to end before the scan starts. */
#define SCAN_DELAY_USEC (60 * USEC_PER_MSEC)
#define SCAN_DELAY_MAX_USEC USEC_PER_SEC

static void device_free(struct device *device)
{
	attachment_free(device->next);
	attachment_free(device->attachment);
	free(device->lease_error);
	free(device->num_vfs_error);
	free(device->mtu_error);
	free(device->provision_error);
	free(device);
}

void inventory_prune(struct core *core)
{
	for (size_t i = core->device_count; i-- > 0;) {
		struct device *device = core->devices[i];

		if (device->present || device_lease(device) != DEVICE_UNLEASED || device->busy)
			continue;
		if (device->original_driver.known)
			original_driver_remove(core->paths.runtime_dir, device->id);
		if (device->mtu_change.original)
			mtu_change_remove(core->paths.runtime_dir, device->id);
		device_free(device);
		ARRAY_REMOVE(core->devices, core->device_count, i);
	}
}

void inventory_clear(struct core *core)
{
	for (size_t i = 0; i < core->device_count; i++)
		device_free(core->devices[i]);
	pointer_free(&core->devices);
	core->device_count = 0;
	watch_free(&core->scan_timer);
}

const struct pool *inventory_pool_for(const struct config *config, const struct device *device)
{
	if (!device->present && device_lease(device) == DEVICE_UNLEASED)
		return NULL;
	return select_pool_as_found(config, device_hardware(device), &device->original_driver);
}

void inventory_assign_pools(struct core *core)
{
	size_t pooled = 0;

	for (size_t i = 0; i < core->device_count; i++) {
		struct device *device = core->devices[i];

		if (device->share_of[0])
			continue;
		device->pool = inventory_pool_for(core->config, device);
		if (device->pool)
			pooled += pool_flags(device->pool) & KIND_SHARED
					  ? device->pool->rdma_hca_max
					  : 1;
		device->past_limit = device->pool && pooled > VFPLUG_DEVICES_MAX;
	}
	shares_follow(core);
	core_schedule(core);
}

/* A leased link that is back on the host under another name is not a device of its own. */
static void recheck_lease(const struct core *core, const char *marker)
{
	for (size_t i = 0; i < core->device_count; i++) {
		struct attachment *attachment = core->devices[i]->attachment;

		if (attachment && text_equal(marker_of(attachment->lease).text, marker))
			attachment_recheck(attachment);
	}
}

static void take_info(struct core *core, struct device *device, const struct device_info *info)
{
	const bool new_link = info->ifindex && info->ifindex != device->info.ifindex;
	const bool new_driver = !text_equal(info->hardware.driver, device->info.hardware.driver);
	const bool new_device = !device->present && core->scans_done > 1;

	if ((info->ifindex && info->settled) || vfio_is_driver(info->hardware.driver) ||
	    info->hardware.link_type == LINK_TYPE_NONE || card_left_unbound(info))
		device->settling_until_usec = 0;
	else if (new_link || new_device)
		device->settling_until_usec = clock_now_usec() + SETTLING_USEC;
	if (device->attachment && (new_link || !device->present || new_driver))
		attachment_recheck(device->attachment);
	if (info->hardware.is_vf &&
	    (info->no_carrier != device->info.no_carrier || !device->present))
		carrier_note_pf(core, info);
	/* A release may have failed for lack of it. */
	if (device->attachment && attachment_is_stuck(device->attachment) &&
	    device->info.no_carrier && !info->no_carrier)
		attachment_recheck(device->attachment);
	/* Its PF has been reset or rebound. */
	if (device->attachment && (info->pf_ifindex != device->info.pf_ifindex ||
				   info->no_carrier != device->info.no_carrier))
		device->attachment->drift.read_wanted = true;
	device->info = *info;
	device->present = true;
	if (info->marker[0] && !device->attachment) {
		TEXT_FORMAT(
			device->info.host_use,
			"it is lent under another name; if that lease is lost, restore the link and remove its altname %s",
			info->marker);
		if (new_link)
			recheck_lease(core, info->marker);
	}
	/* A lease is JSON, which could not give such a name back. */
	if (!text_is_utf8(info->hardware.name))
		TEXT_COPY(device->info.host_use, "its name is not UTF-8");
}

void inventory_take_info(struct core *core, struct device *device, const struct device_info *info)
{
	if (info) {
		take_info(core, device, info);
		return;
	}
	if (device->present && device->attachment)
		attachment_recheck(device->attachment);
	device->present = false;
	device->guid_tried = false;
	device->info.ifindex = 0;
}

void inventory_update(struct core *core, struct device *device, const struct device_info *info)
{
	core_schedule(core);
	if (device->share_of[0]) {
		/* One that was past rdmaHcaMax may have made room for another. */
		if (!device->present)
			inventory_request_scan(core, false);
		return;
	}
	inventory_take_info(core, device, info);
	/* udev looks again at a link that we have brought back, and has nothing to change. */
	device->settling_until_usec = 0;
	device->stale_through = core->scans_started;
	device->pool = inventory_pool_for(core->config, device);
	inventory_request_scan(core, false);
}

void inventory_request_scan(struct core *core, bool now)
{
	/* However fast the events come, scans then take a fifth of the time at most. */
	const uint64_t delay_usec = SCAN_DELAY_USEC + 4 * core->scan_cost_usec;

	watch_arm_within(core->scan_timer, now ? 0 : MIN(delay_usec, SCAN_DELAY_MAX_USEC));
}
