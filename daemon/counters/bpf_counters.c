/* SPDX-License-Identifier: Apache-2.0 */
#include "counters/bpf_counters.h"

#include <fcntl.h>

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "base/jobs.h"
#include "core/device.h"
#include "core/workload.h"
#include "counters/drop_counters.h"
#include "core/attachment.h"

/* The device is busy meanwhile, so its attachment starts no work of its own. */
struct counting_job {
	struct core *core;
	struct device *device;
	char id[DEVICE_ID_SIZE];
	struct counters_request request; /* owns its descriptor; an ifindex of 0: remove them */
};

static bool is_to_have_counters(const struct device *device)
{
	if (device->attachment || device->lease_error)
		return true;
	return device->pool &&
	       (pool_flags(device->pool) & (KIND_HAS_LINK | KIND_SHARED)) == KIND_HAS_LINK &&
	       device->info.ifindex && !device->info.host_use[0];
}

void counting_start(struct core *core)
{
	CLEANUP(strv_clear) struct strv ids = { 0 };
	struct error error;

	core->counters_usable = counters_prepare(core->paths.bpf_dir, &error) == 0;
	if (!core->counters_usable) {
		log_error("traffic will not be counted: %s", error.message);
		return;
	}
	counting_drops_start(core);
	for (size_t i = 0; i < core->device_count; i++) {
		struct device *device = core->devices[i];

		device->pinned = is_to_have_counters(device);
		if (device->pinned && strv_add(&ids, device->id) < 0)
			return;
	}
	counters_retain(core->paths.bpf_dir, &ids);
}

bool counting_is_settled(const struct core *core)
{
	return !core->counting || core->counting->drops || !core->counting->loading;
}

void counting_reconfigure(struct core *core)
{
	const bool packet_sizes = core->config->metrics_packet_sizes;

	for (size_t i = 0; i < core->device_count; i++) {
		struct device *device = core->devices[i];
		struct meter *meter = device->attachment ? device->attachment->meter : NULL;

		if (meter)
			meter->update_wanted |= meter->packet_sizes != packet_sizes;
		else if (device->counted_ifindex &&
			 !counters_are_current(core->paths.bpf_dir, device->id, packet_sizes))
			device->counted_ifindex = 0;
	}
	core_schedule(core);
}

void counting_stop(struct core *core)
{
	core->counters_usable = false;
	counting_drops_stop(core);
}

static void meter_free(struct meter **meter)
{
	if (*meter)
		counters_close(&(*meter)->counters);
	pointer_free(meter);
}

static void open_meter(struct attachment *attachment)
{
	const struct core *core = attachment->core;
	const char *bpf_dir = core->paths.bpf_dir, *id = attachment->device->id;
	const bool wanted = core->config->metrics_packet_sizes;
	struct meter *meter;

	meter_free(&attachment->meter);
	if (!attachment->lease->counted || !lease_has_link(attachment->lease))
		return;
	meter = malloc(sizeof(*meter));
	if (!meter || counters_open(bpf_dir, id, &meter->counters) < 0) {
		free(meter);
		return;
	}
	meter->update_wanted =
		!meter->counters.details_id || !counters_are_current(bpf_dir, id, wanted);
	meter->packet_sizes =
		meter->update_wanted ? counters_are_current(bpf_dir, id, true) : wanted;
	attachment->meter = meter;
}

void counting_open(struct attachment *attachment)
{
	open_meter(attachment);
	counting_drops_watch(attachment);
}

void counting_close(struct attachment *attachment)
{
	meter_free(&attachment->meter);
	if (attachment_status(attachment) != DEVICE_ATTACHED &&
	    attachment->state != ATTACHMENT_RESERVED)
		counting_drops_forget(attachment);
}

static void submit(struct core *core, struct device *device, const struct job_type *type,
		   int netns_fd, int ifindex)
{
	struct counting_job job;

	if (!jobs_have_room(core->jobs, type)) {
		fd_close(&netns_fd);
		return;
	}
	job = (struct counting_job){
		.core = core,
		.device = device,
		.request = { .bpf_dir = core->paths.bpf_dir,
			     .netns_fd = netns_fd,
			     .ifindex = ifindex,
			     .packet_sizes = core->config->metrics_packet_sizes },
	};
	TEXT_COPY(job.id, device->id);
	device->busy = job_start(core->jobs, type, NULL, &job);
}

static void clear(void *data)
{
	struct counting_job *own = data;

	own->device->busy = false;
	fd_close(&own->request.netns_fd);
}

/* A reload has changed the option while the job ran. */
static bool is_overtaken(const struct counting_job *own)
{
	return own->request.packet_sizes != own->core->config->metrics_packet_sizes;
}

static int run_on_host(void *data, struct error *error)
{
	struct counting_job *own = data;

	own->request.id = own->id;
	if (own->request.ifindex)
		return counters_attach(&own->request, error);
	counters_remove(own->request.bpf_dir, own->id);
	return 0;
}

static void done_on_host(void *data, int result, struct error *error)
{
	struct counting_job *own = data;

	/* The attach tries again, and that is when a failure matters. */
	if (result < 0)
		log_about(LOG_DEBUG, NULL, own->id, "no counters yet: %s", error->message);
	own->device->pinned = own->request.ifindex;
	own->device->counted_ifindex = is_overtaken(own) ? 0 : own->request.ifindex;
}

static const struct job_type host_job = {
	.size = sizeof(struct counting_job),
	.limit = 2,
	.run = run_on_host,
	.done = done_on_host,
	.clear = clear,
};

static void advance_on_host(struct core *core, struct device *device)
{
	const int ifindex = is_to_have_counters(device) ? device->info.ifindex : 0;

	if (!device->lease_error && !device_is_settling(device) &&
	    (ifindex ? ifindex != device->counted_ifindex : device->pinned))
		submit(core, device, &host_job, -1, ifindex);
}

static int run_update(void *data, struct error *error)
{
	struct counting_job *own = data;

	own->request.id = own->id;
	return counters_update(&own->request, error);
}

static void done_update(void *data, int result, struct error *error)
{
	struct counting_job *own = data;
	struct attachment *attachment = own->device->attachment;

	if (result < 0)
		log_about(LOG_WARNING, NULL, own->id, "cannot update the counters: %s",
			  error->message);
	if (attachment && attachment->meter)
		open_meter(attachment);
	/* After a failure, the next try is at a reload or a restart. */
	if (attachment && attachment->meter)
		attachment->meter->update_wanted = is_overtaken(own);
}

static const struct job_type update_job = {
	.size = sizeof(struct counting_job),
	.limit = 2,
	.run = run_update,
	.done = done_update,
	.clear = clear,
};

static void advance_leased(struct core *core, struct attachment *attachment)
{
	int netns_fd;

	if (!attachment->meter || !attachment->meter->update_wanted || attachment->op ||
	    attachment_status(attachment) != DEVICE_ATTACHED || !attachment->workload)
		return;
	netns_fd = fcntl(attachment->workload->netns.fd, F_DUPFD_CLOEXEC, 0);
	if (netns_fd >= 0)
		submit(core, attachment->device, &update_job, netns_fd,
		       (int)attachment->lease->pod_ifindex);
}

void counting_advance(struct core *core, struct device *device)
{
	counting_drops_advance(core);
	if (!core->counters_usable || device->busy)
		return;
	if (device->attachment)
		advance_leased(core, device->attachment);
	else
		advance_on_host(core, device);
}
