/* SPDX-License-Identifier: Apache-2.0 */
#include "core/lifecycle.h"

#include <malloc.h>
#include <sys/param.h>

#include "base/error.h"
#include "base/file.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/text.h"
#include "base/jobs.h"
#include "core/address_spaces.h"
#include "core/attachment.h"
#include "core/attachment_job.h"
#include "core/calls.h"
#include "core/carrier.h"
#include "core/container_edits.h"
#include "core/cordon.h"
#include "core/drift.h"
#include "core/inventory.h"
#include "core/label_keys.h"
#include "core/link_changes.h"
#include "core/link_check.h"
#include "core/liveness.h"
#include "core/num_vfs.h"
#include "core/pf_mtu.h"
#include "core/provision.h"
#include "core/reconcile.h"
#include "core/recover.h"
#include "core/repair.h"
#include "core/scanner.h"
#include "core/uppers_loader.h"
#include "core/ipam_gc.h"
#include "kernel/bpf/uppers_probe.h"
#include "core/health.h"

/* The slow timer, which makes up for lost events. */
#define TICK_USEC (5 * USEC_PER_SEC)
#define TICKS_PER_LINK_CHECK 6
#define TICKS_PER_SCAN 12

/* A pass looks at every workload and device. The kernel moves one link at a time, so while this
 * many wait for it, events gather for one pass, the longer the more there is to look at. */
#define BACKLOG_JOBS 16
#define GATHER_USEC_PER_ITEM 20
#define GATHER_MAX_USEC (100 * USEC_PER_MSEC)

void core_schedule(struct core *core)
{
	const uint64_t items = core->workload_count + core->device_count;
	const uint64_t gather_usec = MIN(items * GATHER_USEC_PER_ITEM, GATHER_MAX_USEC);

	watch_arm_within(core->reconcile_timer,
			 attachment_jobs_count(core) < BACKLOG_JOBS ? 0 : gather_usec);
}

bool core_is_due(struct core *core, uint64_t due_usec)
{
	const uint64_t now_usec = clock_now_usec();

	if (due_usec <= now_usec)
		return true;
	/* The tick comes first otherwise. */
	if (due_usec - now_usec < TICK_USEC)
		watch_arm_within(core->reconcile_timer, due_usec - now_usec);
	return false;
}

uint64_t backoff_next(uint64_t *backoff_usec, uint64_t min_usec, uint64_t max_usec)
{
	*backoff_usec = *backoff_usec < min_usec ? min_usec : *backoff_usec * 2;
	if (*backoff_usec > max_usec)
		*backoff_usec = max_usec;
	return clock_now_usec() + *backoff_usec;
}

static void forget(struct workload *workload)
{
	liveness_clear(workload);
	calls_clear(workload);
	workload_free(workload);
}

static void reconcile_workloads(void *userdata)
{
	struct core *core = userdata;

	for (size_t i = 0; i < core->workload_count;)
		if (reconcile_workload(core->workloads[i]))
			i++;
		else
			forget(core->workloads[i]);
	/* A turn of the loop later, so that whoever waits for a workload is answered first. */
	watch_arm_within(core->devices_timer, 0);
}

static void reconcile_devices(void *userdata)
{
	struct core *core = userdata;

	drift_advance(core);
	address_spaces_advance(core);
	for (size_t i = 0; i < core->device_count; i++) {
		struct device *device = core->devices[i];

		carrier_advance_pf(core, device);
		pf_mtu_advance(core, device);
		num_vfs_advance(core, device);
		provision_advance(core, device);
		repair_advance(core, device);
		attachment_advance(device);
	}
	link_changes_advance(core);
	health_advance(core);
	network_status_advance(core);
	cordon_advance(core);
	inventory_prune(core);
	ipam_gc_advance(core);
	OBSERVERS_NOTIFY(&core->observers, reconciled);
}

static void tick(void *userdata)
{
	struct core *core = userdata;

	watch_arm(core->tick_timer, TICK_USEC);
	/* After a burst or a scan, the heap would stay as large as it then was. */
	if (core->trim_wanted && jobs_are_idle(core->jobs)) {
		core->trim_wanted = false;
		malloc_trim(0);
	}
	if (++core->ticks % TICKS_PER_SCAN == 0) {
		inventory_request_scan(core, false);
		core->trim_wanted = true;
	}
	link_check_tick(core, core->ticks % TICKS_PER_LINK_CHECK == 0);
	drift_tick(core, false);
	if (core->ticks % TICKS_PER_LINK_CHECK == 0)
		link_changes_tick(core);
	if (core->label_keys_stale)
		label_keys_publish(core);
	core_schedule(core);
}

static void after_job(void *userdata)
{
	core_schedule(userdata);
}

static int load_cordons(struct core *core, struct error *error)
{
	const int r = cordons_load(core->paths.state_dir, &core->cordons, error);

	if (r != -EBADMSG)
		return r;
	log_error("%s", error->message);
	return 0;
}

int core_new(struct loop *loop, const struct paths *paths, const struct source_type *const *sources,
	     const struct config *config, struct core **ret, struct error *error)
{
	CLEANUP(core_free) struct core *core = malloc(sizeof(*core));
	int r;

	if (!core)
		return error_no_memory(error);
	*core = (struct core){
		.loop = loop,
		.paths = *paths,
		.sources = sources,
		.config = config,
		.host = NETNS_NONE,
		.addresses = ADDRESS_TABLE_EMPTY,
		.netns_snapshot = NETNS_SNAPSHOT_EMPTY,
	};
	r = netns_open("/proc/self/ns/net", &core->host);
	if (r < 0)
		return error_errno(
			error, r,
			"cannot enter network namespaces, which takes root and Linux 5.14");
	r = file_read_value(core->boot_id, sizeof(core->boot_id),
			    "/proc/sys/kernel/random/boot_id");
	if (r < 0)
		return error_errno(error, r, "cannot read the boot id");
	r = jobs_new(loop, after_job, core, &core->jobs);
	if (r == 0)
		r = watch_new_timer(loop, reconcile_workloads, core, &core->reconcile_timer);
	if (r == 0)
		r = watch_new_timer(loop, reconcile_devices, core, &core->devices_timer);
	if (r == 0)
		r = watch_new_timer(loop, tick, core, &core->tick_timer);
	if (r == 0)
		r = link_check_open(core);
	if (r < 0)
		return error_errno(error, r, "cannot set up the event loop");

	r = load_cordons(core, error);
	if (r == 0)
		r = scanner_start(core, error);
	if (r == 0)
		r = recover_leases(core, error);
	if (r < 0)
		return r;
	cordon_reconfigure(core);
	uppers_loader_start(core);
	label_keys_publish(core);
	ipam_gc_request(core);
	watch_arm(core->tick_timer, TICK_USEC);
	core_schedule(core);
	*ret = TAKE_PTR(core);
	return 0;
}

int core_start_ipam(struct core *core, struct api *api, struct error *error)
{
	return address_spaces_start(core, api, error);
}

void core_free(struct core **pointer)
{
	struct core *core = TAKE_PTR(*pointer);

	if (!core)
		return;
	jobs_free(&core->jobs);
	link_check_close(core);
	uppers_probe_close();
	inventory_clear(core);
	while (core->workload_count > 0)
		forget(core->workloads[core->workload_count - 1]);
	address_spaces_free(&core->address_spaces);
	free(core->workloads);
	free(core->waiters);
	strv_clear(&core->ipam_gc_tokens);
	netns_snapshot_clear(&core->netns_snapshot);
	watch_free(&core->reconcile_timer);
	watch_free(&core->devices_timer);
	watch_free(&core->tick_timer);
	cordons_clear(&core->cordons);
	netns_close(&core->host);
	labels_clear(&core->source_problems);
	free(core->reload_error);
	free(core);
}

void core_set_config(struct core *core, const struct config *config)
{
	cordon_advance(core);
	core->config = config;
	for (size_t i = 0; i < core->device_count; i++) {
		pointer_free(&core->devices[i]->num_vfs_error);
		core->devices[i]->num_vfs_retry_usec = 0;
		core->devices[i]->num_vfs_written = false;
		pointer_free(&core->devices[i]->mtu_error);
		core->devices[i]->mtu_retry_usec = 0;
		pointer_free(&core->devices[i]->provision_error);
		core->devices[i]->provision_retry_usec = 0;
	}
	/* Scans leave RDMA out until a pool has it. */
	inventory_request_scan(core, true);
	inventory_assign_pools(core);
	cordon_reconfigure(core);
	address_spaces_reconfigure(core);
	OBSERVERS_NOTIFY(&core->observers, reconfigured);
	label_keys_publish(core);
	workloads_retry(core, false);
}

void core_set_reload_error(struct core *core, const char *message)
{
	text_replace(&core->reload_error, message);
}

void core_set_connected(struct core *core, const struct source_type *source, bool connected)
{
	for (size_t i = 0; core->sources[i]; i++)
		if (core->sources[i] == source)
			core->connected = (core->connected & ~(1U << i)) | (uint32_t)connected << i;
}

void core_set_source_problem(struct core *core, const struct source_type *source, const char *text)
{
	labels_set(&core->source_problems, source->name, text);
}

struct jobs *core_jobs(struct core *core)
{
	return core->jobs;
}

void core_set_device_busy(struct core *core, const char *id, bool busy)
{
	struct device *device = device_ensure(core, id);

	if (device)
		device->busy = busy;
}

bool core_is_settled(const struct core *core)
{
	const struct observer *observer;

	if (num_vfs_is_changing(core) || pf_mtu_is_changing(core) || provision_is_pending(core) ||
	    uppers_loader_is_running(core))
		return false;
	LIST_FOREACH(observer, &core->observers, link)
		if (observer->is_settled && !observer->is_settled(observer->userdata))
			return false;
	for (size_t i = 0; i < core->device_count; i++)
		if (core->devices[i]->pool && device_is_settling(core->devices[i]))
			return false;
	return true;
}

bool core_is_idle(const struct core *core)
{
	for (size_t i = 0; i < core->workload_count; i++) {
		const struct workload *workload = core->workloads[i];

		if (workload->phase == WORKLOAD_ATTACHING ||
		    workload->phase == WORKLOAD_ATTACHING_MORE ||
		    workload->phase == WORKLOAD_REPLANNING ||
		    workload->phase == WORKLOAD_ROLLING_BACK || workload_is_releasing(workload))
			return false;
	}
	return jobs_are_idle(core->jobs);
}

void core_devices_changed(struct core *core)
{
	inventory_request_scan(core, false);
}

void core_mounts_changed(struct core *core, bool all)
{
	liveness_check(core, all);
}

void core_end_all(struct core *core)
{
	for (size_t i = 0; i < core->workload_count; i++)
		workload_end(core->workloads[i]);
}
