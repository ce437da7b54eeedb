/* SPDX-License-Identifier: Apache-2.0 */
#include "core/inventory.h"

#include "attach/locate.h"
#include "base/array.h"
#include "base/error.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/text.h"
#include "base/jobs.h"
#include "core/attachment.h"
#include "core/workload.h"
#include "core/shares.h"
#include "kernel/ip/route_watch.h"
#include "kernel/pci/pci_function.h"
#include "plan/select.h"

#include "vfplug.h"

#define LOOPBACK_IFINDEX 1
#define SETTLING_USEC (30 * USEC_PER_SEC)
/* Long enough for an attach, whose own events are hints too, to end before the scan starts. */
#define HINT_DELAY_USEC (60 * USEC_PER_MSEC)
#define HINT_DELAY_MAX_USEC USEC_PER_SEC

struct scan_job {
	struct core *core;
	bool with_rdma;
	struct known_links known;
	struct scan scan;
	enum rdma_mode rdma_mode;
	uint64_t cost_usec;
};

size_t inventory_position(const struct core *core, const char *id)
{
	size_t low = 0, high = core->device_count;

	while (low < high) {
		const size_t middle = low + (high - low) / 2;

		if (strcmp(core->devices[middle]->id, id) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

struct device *inventory_find(const struct core *core, const char *id)
{
	const size_t i = inventory_position(core, id);

	return i < core->device_count && text_equal(core->devices[i]->id, id) ? core->devices[i]
									      : NULL;
}

struct device *inventory_ensure(struct core *core, const char *id)
{
	struct device *device = inventory_find(core, id);
	const size_t i = inventory_position(core, id);

	if (device)
		return device;
	device = calloc(1, sizeof(*device));
	if (!device || !ARRAY_ADD(core->devices, core->device_count)) {
		free(device);
		return NULL;
	}
	TEXT_COPY(device->id, id);
	TEXT_COPY(device->info.hardware.id, id);
	TEXT_COPY(device->share_of, hardware_hca_of(id).text);
	device->info.hardware.numa_node = -1;
	if (pci_function_is_address(id))
		device->original_driver = original_driver_load(core->paths.runtime_dir, id);
	memmove(&core->devices[i + 1], &core->devices[i],
		(core->device_count - 1 - i) * sizeof(*core->devices));
	core->devices[i] = device;
	return device;
}

static void device_free(struct device *device)
{
	attachment_free(device->next);
	attachment_free(device->attachment);
	free(device->lease_error);
	free(device->num_vfs_error);
	free(device->provision_error);
	free(device);
}

void inventory_prune(struct core *core)
{
	for (size_t i = core->device_count; i-- > 0;) {
		struct device *device = core->devices[i];

		if (device->present || device->attachment || device->lease_error || device->busy ||
		    device->pinned)
			continue;
		if (device->original_driver.known)
			original_driver_remove(core->paths.runtime_dir, device->id);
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

static const struct pool *pool_for(const struct core *core, const struct device *device)
{
	if (!device->present && !device->attachment && !device->lease_error)
		return NULL;
	return select_pool_as_found(core->config, device_hardware(device),
				    &device->original_driver);
}

void inventory_assign_pools(struct core *core)
{
	size_t pooled = 0;

	for (size_t i = 0; i < core->device_count; i++) {
		struct device *device = core->devices[i];

		if (device->share_of[0])
			continue;
		device->pool = pool_for(core, device);
		if (device->pool)
			pooled +=
				device->pool->mode == POOL_SHARED ? device->pool->rdma_hca_max : 1;
		device->past_limit = device->pool && pooled > VFPLUG_DEVICES_MAX;
	}
	shares_follow(core);
	core_schedule(core);
}

/* A leased link that has come home under another name is not a device of its own. */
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

	if ((info->ifindex && info->settled) || vfio_is_driver(info->hardware.driver))
		device->settling_until_usec = 0;
	else if (new_link || new_device)
		device->settling_until_usec = clock_now_usec() + SETTLING_USEC;
	if (device->attachment && (new_link || !device->present || new_driver))
		attachment_recheck(device->attachment);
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

static void take_absence(struct device *device)
{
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
	if (info)
		take_info(core, device, info);
	else
		take_absence(device);
	/* udev looks again at a link that we have brought back, and has nothing to change. */
	device->settling_until_usec = 0;
	device->stale_through = core->scans_started;
	device->pool = pool_for(core, device);
	inventory_request_scan(core, false);
}

static int compare_id(const void *id, const void *item)
{
	return strcmp(id, ((const struct device_info *)item)->hardware.id);
}

static size_t count_free(const struct core *core)
{
	size_t count = 0;

	for (size_t i = 0; i < core->device_count; i++) {
		const char *reason;

		count += device_state(core, core->devices[i], &reason) == DEVICE_FREE;
	}
	return count;
}

/* A VF that is in use holds back a change of numVfs, whether a pool selects it or not. */
static bool link_matters(const struct device *device)
{
	return device->pool || device->attachment || device->info.hardware.is_vf;
}

static struct device *find_by_link(const struct core *core, int ifindex)
{
	for (size_t i = 0; i < core->device_count; i++)
		if (core->devices[i]->info.ifindex == ifindex && !core->devices[i]->share_of[0])
			return core->devices[i];
	return NULL;
}

bool inventory_addresses_matter(const struct core *core, int ifindex)
{
	const struct device *device = find_by_link(core, ifindex);

	return device ? link_matters(device) : ifindex != LOOPBACK_IFINDEX;
}

/* Without memory the list is short, and the scan reads more. */
static void list_known_links(const struct core *core, struct known_links *known)
{
	for (size_t i = 0; i < core->device_count; i++) {
		const struct device *device = core->devices[i];
		struct known_link *link;

		if (!device->info.ifindex || device->share_of[0])
			continue;
		link = ARRAY_ADD(known->items, known->count);
		if (link)
			*link = (struct known_link){ device->info.ifindex, link_matters(device) };
	}
	known_links_sort(known);
}

/* The part of a scan that depends on the pools. */
static void follow_pools(struct core *core, const struct scan_job *own)
{
	for (size_t i = 0; i < own->scan.hold_count; i++) {
		const struct link_hold *hold = &own->scan.holds[i];
		const struct device *other = hold->other ? find_by_link(core, hold->other) : NULL;
		struct device *device = other ? find_by_link(core, hold->ifindex) : NULL;

		if (device && other->pool && !device_is_hca(other) && !device->info.host_use[0])
			TEXT_COPY(device->info.host_use, hold->reason);
	}
	/* A new name or a reload has put it in a pool since the scan began. */
	for (size_t i = 0; i < core->device_count; i++)
		if (core->devices[i]->pool &&
		    known_links_pass_over(&own->known, core->devices[i]->info.ifindex))
			inventory_request_scan(core, true);
}

static int merge(struct core *core, const struct scan_job *own)
{
	const struct scan *scan = &own->scan;
	const size_t free_before = count_free(core);

	core->rdma_mode = own->rdma_mode;
	for (size_t i = 0; i < scan->count; i++)
		if (!inventory_ensure(core, scan->items[i].hardware.id))
			return -ENOMEM;
	for (size_t i = 0; i < core->device_count; i++) {
		struct device *device = core->devices[i];
		const struct device_info *info =
			scan->count ? bsearch(device->id, scan->items, scan->count,
					      sizeof(*scan->items), compare_id)
				    : NULL;

		if (device->share_of[0] || device->stale_through >= core->scans_done)
			continue;
		if (info)
			take_info(core, device, info);
		else
			take_absence(device);
	}
	inventory_assign_pools(core);
	follow_pools(core, own);
	if (count_free(core) > free_before)
		workloads_retry(core, true);
	return 0;
}

static bool wants_rdma(const struct config *config)
{
	for (size_t i = 0; i < config->pool_count; i++)
		if (config->pools[i].is_rdma)
			return true;
	return false;
}

static int run_scan(void *data, struct error *error)
{
	struct scan_job *own = data;
	const uint64_t start_usec = clock_now_usec();
	int r;

	route_watch_expire();
	r = scan_take_again(&own->known, &own->scan, error);
	if (r == 0 && own->with_rdma)
		r = rdma_mode_read(&own->rdma_mode, error);
	if (r == 0 && own->rdma_mode != RDMA_ABSENT)
		r = scan_add_rdma(own->scan.items, own->scan.count, error);
	own->cost_usec = clock_now_usec() - start_usec;
	return r;
}

static void finish_scan(void *data, int result, struct error *error)
{
	struct scan_job *own = data;
	struct core *core = own->core;

	core->scans_done = core->scans_started;
	core->scan_cost_usec = own->cost_usec;
	if (result == 0 && merge(core, own) < 0)
		result = error_no_memory(error);
	if (result < 0) {
		if (log_allowed(&core->scan_error_logged_usec))
			log_warning("cannot scan the devices: %s", error->message);
		watch_arm_within(core->scan_timer, HINT_DELAY_MAX_USEC);
	}
	if (core->scan_wanted)
		inventory_request_scan(core, false);
}

static void clear_scan(void *data)
{
	struct scan_job *own = data;

	scan_clear(&own->scan);
	free(own->known.items);
}

static const struct job_type scan_job = {
	.size = sizeof(struct scan_job),
	.run = run_scan,
	.done = finish_scan,
	.clear = clear_scan,
};

static void start_scan(void *userdata)
{
	struct core *core = userdata;
	struct scan_job job = { .core = core, .with_rdma = wants_rdma(core->config) };

	core->scan_wanted = core->scans_started > core->scans_done;
	if (core->scan_wanted)
		return;
	list_known_links(core, &job.known);
	if (job_start(core->jobs, &scan_job, NULL, &job))
		core->scans_started++;
}

void inventory_request_scan(struct core *core, bool now)
{
	/* However fast the events come, scans then take a fifth of the time at most. */
	const uint64_t delay_usec = HINT_DELAY_USEC + 4 * core->scan_cost_usec;

	if (now)
		watch_arm_within(core->scan_timer, 0);
	else
		watch_arm_within(core->scan_timer, delay_usec < HINT_DELAY_MAX_USEC
							   ? delay_usec
							   : HINT_DELAY_MAX_USEC);
}

int inventory_start(struct core *core, struct error *error)
{
	struct scan_job own = { .with_rdma = wants_rdma(core->config) };
	int r = watch_new_timer(core->loop, start_scan, core, &core->scan_timer);

	if (r < 0)
		return error_errno(error, r, "cannot make a timer");
	r = run_scan(&own, error);
	core->scans_started = core->scans_done = 1;
	if (r < 0)
		error_prefix(error, r, "cannot scan the devices");
	else if (merge(core, &own) < 0)
		r = error_no_memory(error);
	scan_clear(&own.scan);
	return r;
}
