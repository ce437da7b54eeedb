/* SPDX-License-Identifier: Apache-2.0 */
#include "counters/bpf_counters.h"

#include <fcntl.h>
#include <net/if_arp.h>
#include <sys/file.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/jobs.h"
#include "base/log.h"
#include "base/text.h"
#include "core/core.h"
#include "core/view.h"
#include "counters/drop_counters.h"
#include "counters/rdma_faults.h"
#include "counters/table.h"
#include "kernel/ns/netns.h"

/* Scrapes ask for the check of the tcx links, and get it at most this often. */
#define DETACH_CHECK_USEC (10 * USEC_PER_SEC)

/* Of a device that may have counters pinned. */
struct instance {
	int ifindex; /* the link on the host that they were put on */
	bool is_open; /* for its lease; the fields below hold only then */
	struct counters counters;
	bool packet_sizes; /* its programs count them */
	bool update_wanted;
	bool updating; /* a job may be replacing its programs */
	bool detached; /* a check has found one of its tcx links so */
	bool stopped;
};

struct bpf_counters {
	const char *bpf_dir;
	bool usable;
	int lock_fd;
	struct core *core;
	struct observer observer;
	struct table instances; /* by device id */
	struct drop_counters drops;
	struct rdma_faults rdma;
	uint64_t detach_check_due_usec;
};

/* The device is busy meanwhile, so the core starts no work on it. */
struct counters_job {
	struct bpf_counters *counters;
	char id[DEVICE_ID_SIZE];
	struct counters_request request; /* owns its descriptor; an ifindex of 0: remove them */
};

static bool wants_sizes(const struct bpf_counters *counters)
{
	return view_config(counters->core)->metrics_packet_sizes;
}

static bool has_lease(const struct device_view *device)
{
	return device->attachment.lease || device->lease_damaged;
}

static bool is_to_have_counters(const struct device_view *device)
{
	return has_lease(device) ||
	       (device->pool &&
		(pool_flags(device->pool) & (KIND_HAS_LINK | KIND_SHARED)) == KIND_HAS_LINK &&
		device->info->ifindex &&
		!host_use_of(device->info, device->pool->allow_default_route));
}

static void instance_close(struct instance *instance)
{
	if (instance->is_open)
		counters_close(&instance->counters);
	*instance = (struct instance){ 0 };
}

static void instance_open(const struct bpf_counters *counters, const char *id,
			  struct instance *instance)
{
	const char *bpf_dir = counters->bpf_dir;
	const bool wanted = wants_sizes(counters);

	instance_close(instance);
	if (counters_open(bpf_dir, id, &instance->counters) < 0)
		return;
	instance->is_open = true;
	instance->update_wanted =
		!instance->counters.details_id || !counters_are_current(bpf_dir, id, wanted);
	instance->packet_sizes =
		instance->update_wanted ? counters_are_current(bpf_dir, id, true) : wanted;
}

static int run(void *data, struct error *error)
{
	struct counters_job *job = data;

	job->request.id = job->id;
	if (!job->request.ifindex)
		return counters_remove(job->request.bpf_dir, job->id);
	return job->request.netns_fd < 0 ? counters_attach(&job->request, error)
					 : counters_update(&job->request, error);
}

static void done(void *data, int result, struct error *error)
{
	const struct counters_job *job = data;
	struct bpf_counters *counters = job->counters;
	struct instance *instance = table_find(&counters->instances, job->id);
	/* A reload has changed the option while the job ran. */
	const bool overtaken = job->request.packet_sizes != wants_sizes(counters);
	bool stopped;

	core_set_device_busy(counters->core, job->id, false);
	if (!instance || !job->request.ifindex)
		return;
	if (job->request.netns_fd < 0) {
		/* The attach tries again, and that is when a failure matters. */
		if (result < 0)
			log_about(LOG_DEBUG, NULL, job->id, "no counters yet: %s", error->message);
		instance->ifindex = overtaken ? 0 : job->request.ifindex;
		return;
	}
	if (result < 0)
		log_about(LOG_WARNING, NULL, job->id, "cannot update the counters: %s",
			  error->message);
	stopped = result == -ENOLINK || (result < 0 && instance->stopped);
	instance_open(counters, job->id, instance);
	instance->stopped = stopped;
	/* After a failure, the next try is at a reload or a restart. */
	instance->update_wanted = overtaken;
}

static void clear(void *data)
{
	fd_close(&((struct counters_job *)data)->request.netns_fd);
}

static const struct job_type counters_job = {
	.size = sizeof(struct counters_job),
	.limit = 2,
	.run = run,
	.done = done,
	.clear = clear,
};

/* None is queued, since an attach of its device would have to wait for the whole queue. */
static bool start_job(struct bpf_counters *counters, const char *id, const struct netns *netns,
		      int ifindex)
{
	struct jobs *jobs = core_jobs(counters->core);
	struct counters_job job;

	if (!counters->usable || !jobs_have_room(jobs, &counters_job))
		return false;
	job = (struct counters_job){
		.counters = counters,
		.request = { .bpf_dir = counters->bpf_dir,
			     .netns_fd = netns ? fcntl(netns->fd, F_DUPFD_CLOEXEC, 0) : -1,
			     .ifindex = ifindex,
			     .packet_sizes = wants_sizes(counters) },
	};
	TEXT_COPY(job.id, id);
	if ((netns && job.request.netns_fd < 0) || !job_start(jobs, &counters_job, NULL, &job))
		return false;
	core_set_device_busy(counters->core, id, true);
	return true;
}

static void advance(struct bpf_counters *counters, const struct device_view *device)
{
	const struct attachment_view *attachment = &device->attachment;
	struct instance *instance = table_need(&counters->instances, device->id, sizeof(*instance));

	if (!instance || device->busy)
		return;
	if (attachment->attached && attachment->netns && instance->is_open &&
	    instance->update_wanted)
		instance->updating = start_job(counters, device->id, attachment->netns,
					       (int)attachment->lease->pod_ifindex);
	else if (!has_lease(device) && instance->ifindex != device->info->ifindex)
		start_job(counters, device->id, NULL, device->info->ifindex);
}

static bool remove_instance(void *userdata, const char *id, void *instance)
{
	struct bpf_counters *counters = userdata;

	instance_close(instance);
	return !counters->usable || start_job(counters, id, NULL, 0);
}

static void on_reconciled(void *userdata)
{
	struct bpf_counters *counters = userdata;
	struct device_view device;

	/* The counters of a busy device are not removed yet. */
	for (size_t i = 0; view_device(counters->core, i, &device); i++)
		if (is_to_have_counters(&device) ||
		    (device.busy && table_find(&counters->instances, device.id)))
			advance(counters, &device);
	table_sweep(&counters->instances, remove_instance, counters);
	drop_counters_advance(&counters->drops);
}

static void log_left_out(const struct lease *lease, const char *reason)
{
	log_about(LOG_WARNING, owner_title(&lease->owner).text, lease->hardware.id,
		  "its traffic is no longer counted: %s", reason);
}

static void on_attached(void *userdata, const struct lease *lease)
{
	struct bpf_counters *counters = userdata;
	struct instance *instance =
		table_need(&counters->instances, lease->hardware.id, sizeof(*instance));

	if (instance && lease->counted && lease_has_link(lease)) {
		instance_open(counters, lease->hardware.id, instance);
		if (!instance->is_open)
			log_left_out(lease, "its pinned counters are gone");
	} else if (instance) {
		instance_close(instance);
	}
	drop_counters_watch(&counters->drops, lease);
}

static void on_released(void *userdata, const struct lease *lease)
{
	struct bpf_counters *counters = userdata;
	struct instance *instance = table_find(&counters->instances, lease->hardware.id);

	if (instance)
		instance_close(instance);
	drop_counters_forget(&counters->drops, lease);
}

static void on_reconfigured(void *userdata)
{
	const struct bpf_counters *counters = userdata;
	const bool wanted = wants_sizes(counters);

	for (size_t i = 0; i < counters->instances.count; i++) {
		const char *id = counters->instances.items[i].key;
		struct instance *instance = counters->instances.items[i].value;

		if (instance->is_open)
			instance->update_wanted |= instance->packet_sizes != wanted;
		else if (instance->ifindex && !counters_are_current(counters->bpf_dir, id, wanted))
			instance->ifindex = 0;
	}
}

/* Whether the program for drops has been loaded, or never will be. */
static bool is_settled(void *userdata)
{
	const struct bpf_counters *counters = userdata;

	return counters->drops.program || !counters->drops.loading;
}

/* A second daemon would remove this one's counters as left over. bpffs has no plain files, so the
 * lock is on the directory. */
static int lock_directory(struct bpf_counters *counters, struct error *error)
{
	counters->lock_fd = open(counters->bpf_dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (counters->lock_fd >= 0 && flock(counters->lock_fd, LOCK_EX | LOCK_NB) == 0)
		return 0;
	if (errno == EWOULDBLOCK)
		return error_set(
			error, -EBUSY,
			"another vfplugd is already running with %s; give each its own --bpf-dir",
			counters->bpf_dir);
	return error_errno(error, -errno, "cannot lock %s", counters->bpf_dir);
}

int bpf_counters_new(const char *bpf_dir, struct bpf_counters **ret, struct error *error)
{
	struct bpf_counters *counters = malloc(sizeof(*counters));
	struct error reason;
	int r = 0;

	if (!counters)
		return error_no_memory(error);
	*counters = (struct bpf_counters){
		.bpf_dir = bpf_dir,
		.lock_fd = -1,
		.usable = counters_prepare(bpf_dir, &reason) == 0,
		.observer = { .attached = on_attached,
			      .released = on_released,
			      .reconciled = on_reconciled,
			      .reconfigured = on_reconfigured,
			      .is_settled = is_settled,
			      .userdata = counters },
	};
	if (counters->usable)
		r = lock_directory(counters, error);
	else
		log_error("traffic will not be counted: %s", reason.message);
	if (r < 0)
		bpf_counters_free(&counters);
	*ret = counters;
	return r;
}

void bpf_counters_start(struct bpf_counters *counters, struct core *core)
{
	CLEANUP(strv_clear) struct strv ids = { 0 };
	struct device_view device;
	bool complete = true;

	counters->core = core;
	view_observe(core, &counters->observer);
	for (size_t i = 0; view_device(core, i, &device); i++) {
		if (device.attachment.attached)
			on_attached(counters, device.attachment.lease);
		if (is_to_have_counters(&device))
			complete &= table_need(&counters->instances, device.id,
					       sizeof(struct instance)) &&
				    strv_add(&ids, device.id) == 0;
	}
	if (counters->usable) {
		drop_counters_start(&counters->drops, core);
		rdma_faults_start(&counters->rdma, core);
	}
	if (counters->usable && complete)
		counters_retain(counters->bpf_dir, &ids);
}

void bpf_counters_free(struct bpf_counters **pointer)
{
	struct bpf_counters *counters = TAKE_PTR(*pointer);

	if (!counters)
		return;
	view_stop_observing(&counters->observer);
	counters->usable = false;
	while (counters->instances.count > 0)
		table_sweep(&counters->instances, remove_instance, counters);
	drop_counters_clear(&counters->drops);
	rdma_faults_clear(&counters->rdma);
	fd_close(&counters->lock_fd);
	free(counters);
}

bool bpf_counters_remain(struct bpf_counters *counters)
{
	struct device_view device;
	size_t leased = 0;

	for (size_t i = 0; view_device(counters->core, i, &device); i++)
		leased += has_lease(&device) && table_find(&counters->instances, device.id);
	return leased < counters->instances.count;
}

const struct drop_counters *bpf_counters_drops(const struct bpf_counters *counters)
{
	return &counters->drops;
}

const struct rdma_faults *bpf_counters_rdma(const struct bpf_counters *counters)
{
	return &counters->rdma;
}

struct detach_job {
	struct bpf_counters *counters;
	struct detach_item {
		char id[DEVICE_ID_SIZE];
		uint32_t program_ids[ARRAY_SIZE(COUNTERS_NONE.program_ids)];
		bool detached;
	} * items;
	size_t count;
};

static int run_detach_check(void *data, struct error *error)
{
	const struct detach_job *job = data;

	(void)error;
	for (size_t i = 0; i < job->count; i++)
		job->items[i].detached =
			counters_are_detached(job->counters->bpf_dir, job->items[i].id);
	return 0;
}

static void finish_detach_check(void *data, int result, struct error *error)
{
	const struct detach_job *job = data;

	(void)result;
	(void)error;
	for (size_t i = 0; i < job->count; i++) {
		const struct detach_item *item = &job->items[i];
		struct instance *instance = table_find(&job->counters->instances, item->id);

		/* It may have got new links meanwhile, and those have new programs. */
		if (item->detached && instance && instance->is_open &&
		    memcmp(instance->counters.program_ids, item->program_ids,
			   sizeof(item->program_ids)) == 0)
			instance->detached = true;
	}
}

static void clear_detach_check(void *data)
{
	free(((struct detach_job *)data)->items);
}

static const struct job_type detach_job = { sizeof(struct detach_job), 1, run_detach_check,
					    finish_detach_check, clear_detach_check };

static void request_detach_check(struct bpf_counters *counters)
{
	struct jobs *jobs = core_jobs(counters->core);
	struct detach_job job = { .counters = counters };
	const uint64_t now = clock_now_usec();

	if (now < counters->detach_check_due_usec || !jobs_have_room(jobs, &detach_job))
		return;
	counters->detach_check_due_usec = now + DETACH_CHECK_USEC;
	for (size_t i = 0; i < counters->instances.count; i++) {
		const struct instance *instance = counters->instances.items[i].value;
		struct detach_item *item;

		if (!instance->is_open || instance->stopped)
			continue;
		item = ARRAY_ADD(job.items, job.count);
		if (!item)
			break;
		TEXT_COPY(item->id, counters->instances.items[i].key);
		memcpy(item->program_ids, instance->counters.program_ids,
		       sizeof(item->program_ids));
	}
	if (job.count > 0)
		job_start(jobs, &detach_job, NULL, &job);
}

/* An update puts the programs back if the link still has one of the two. */
static bool is_counting(struct instance *instance, const struct lease *lease)
{
	if (!instance->stopped && !instance->updating &&
	    (instance->detached || counters_have_stopped(&instance->counters))) {
		instance->stopped = instance->update_wanted = true;
		log_left_out(lease, "a pin, a tcx link or a tc filter of its counters was removed");
	}
	return !instance->stopped;
}

struct bpf_reading bpf_counters_read(struct bpf_counters *counters, const struct lease *lease)
{
	struct instance *instance = table_find(&counters->instances, lease->hardware.id);
	const struct traffic *from = &lease->counted_from;
	struct bpf_reading reading = { 0 };
	struct traffic now;

	if (instance && instance->is_open)
		request_detach_check(counters);
	if (!instance || !instance->is_open || !is_counting(instance, lease) ||
	    counters_read(&instance->counters, &now) < 0)
		return reading;
	/* Someone has replaced the pinned counters, so the start is lost. */
	if (now.receive_bytes < from->receive_bytes || now.transmit_bytes < from->transmit_bytes ||
	    now.receive_packets < from->receive_packets ||
	    now.transmit_packets < from->transmit_packets)
		return reading;
	reading.has_totals = true;
	reading.totals = (struct traffic){
		.receive_bytes = now.receive_bytes - from->receive_bytes,
		.receive_packets = now.receive_packets - from->receive_packets,
		.transmit_bytes = now.transmit_bytes - from->transmit_bytes,
		.transmit_packets = now.transmit_packets - from->transmit_packets,
	};
	if (counters_read_details(&instance->counters, &reading.details) < 0)
		return reading;
	/* The programs go by an Ethernet address. */
	reading.has_casts = lease->hardware.link_type == ARPHRD_ETHER;
	reading.has_sizes = instance->packet_sizes && wants_sizes(counters);
	return reading;
}
