/* SPDX-License-Identifier: Apache-2.0 */
#include "core/scanner.h"

#include "base/array.h"
#include "base/error.h"
#include "base/jobs.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/text.h"
#include "core/availability.h"
#include "core/commands.h"
#include "core/event_filter.h"
#include "core/inventory.h"
#include "core/waiter.h"
#include "core/workload.h"
#include "kernel/ip/route_watch.h"

struct scan_job {
	struct core *core;
	bool with_rdma;
	struct known_links known;
	struct scan scan;
	enum rdma_mode rdma_mode;
	uint64_t cost_usec;
};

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

static struct device *find_by_link(const struct core *core, int ifindex)
{
	for (size_t i = 0; i < core->device_count; i++)
		if (core->devices[i]->info.ifindex == ifindex && !core->devices[i]->share_of[0])
			return core->devices[i];
	return NULL;
}

/* Without memory the list is short, and the scan reads more. */
static void list_known_links(const struct core *core, struct known_links *known)
{
	for (size_t i = 0; i < core->device_count; i++) {
		const struct device *device = core->devices[i];

		if (device->info.ifindex && !device->share_of[0])
			ARRAY_APPEND(known->items, known->count,
				     (struct known_link){ device->info.ifindex,
							  event_filter_follows(device) });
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

		if (device && other->pool && !device_is_hca(other) &&
		    !host_use_of(&device->info, true))
			TEXT_COPY(device->info.host_use, hold->reason);
	}
	/* A new name or a reload has put it in a pool since the scan began. */
	for (size_t i = 0; i < core->device_count; i++)
		if (core->devices[i]->pool &&
		    known_links_pass_over(&own->known, core->devices[i]->info.ifindex))
			inventory_request_scan(core, true);
}

/* Events about a link are passed over until a scan has brought it in, so that scan may be behind.
 */
static bool found_new_link(const struct core *core, const struct scan_job *own)
{
	for (size_t i = 0; i < core->device_count; i++) {
		const struct device *device = core->devices[i];

		if (device->info.ifindex && !device->share_of[0] && event_filter_follows(device) &&
		    !known_links_have(&own->known, device->info.ifindex))
			return true;
	}
	return false;
}

static int merge(struct core *core, const struct scan_job *own)
{
	const struct scan *scan = &own->scan;
	const size_t free_before = count_free(core);

	core->rdma_mode = own->rdma_mode;
	for (size_t i = 0; i < scan->count; i++)
		if (!device_ensure(core, scan->items[i].hardware.id))
			return -ENOMEM;
	for (size_t i = 0; i < core->device_count; i++) {
		struct device *device = core->devices[i];
		const struct device_info *info =
			scan->count ? bsearch(device->id, scan->items, scan->count,
					      sizeof(*scan->items), compare_id)
				    : NULL;

		if (device->share_of[0] || device->stale_through >= core->scans_done)
			continue;
		inventory_take_info(core, device, info);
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
		watch_arm_within(core->scan_timer, USEC_PER_SEC);
	}
	log_debug("scanned %zu devices", own->scan.count);
	if (core->scans_done >= core->scan_awaited)
		waiters_resolve(core, &core->scan_awaited, WAIT_ATTACHED, result, error->message);
	if (core->scan_wanted || (result == 0 && found_new_link(core, own)))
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

const void *core_rescan(struct core *core)
{
	core->scan_awaited = core->scans_started + 1;
	inventory_request_scan(core, true);
	return &core->scan_awaited;
}

int scanner_start(struct core *core, struct error *error)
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
