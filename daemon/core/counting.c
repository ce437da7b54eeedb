/* SPDX-License-Identifier: Apache-2.0 */
#include "core/counting.h"

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "core/device.h"
#include "core/workers.h"

/* Few, so that a thousand new devices do not queue ahead of an attach. */
#define JOBS_MAX 2

struct counting_job {
	struct job job;
	struct core *core;
	struct device *device;
	const char *bpf_dir;
	char id[DEVICE_ID_SIZE];
	int ifindex; /* 0: remove them */
};

static bool is_to_have_counters(const struct device *device)
{
	if (device->attachment || device->damage)
		return true;
	return device->pool && device->pool->mode != POOL_SHARED &&
	       device->pool->device_type == DEVICE_TYPE_NETDEVICE && device->facts.ifindex &&
	       !device->facts.refusal[0];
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
	for (size_t i = 0; i < core->device_count; i++) {
		struct device *device = core->devices[i];

		device->pinned = is_to_have_counters(device);
		if (device->pinned && strv_add(&ids, device->id) < 0)
			return;
	}
	counters_retain(core->paths.bpf_dir, &ids);
}

void counting_reconfigure(struct core *core)
{
	core_poke(core);
}

void counting_stop(struct core *core)
{
	core->counters_usable = false;
}

void counting_open(struct attachment *attachment)
{
	counting_close(attachment);
	if (attachment->lease->counted)
		attachment->counters_fd =
			counters_open(attachment->core->paths.bpf_dir, attachment->device->id);
}

void counting_close(struct attachment *attachment)
{
	fd_close(&attachment->counters_fd);
}

static void run(struct job *job)
{
	const struct counting_job *own = (struct counting_job *)job;
	struct error error;

	if (!own->ifindex)
		counters_remove(own->bpf_dir, own->id);
	/* The attach tries again, and that is when a failure matters. */
	else if (counters_attach(own->bpf_dir, own->id, -1, own->ifindex, &error) < 0)
		log_about(LOG_DEBUG, NULL, own->id, "no counters yet: %s", error.message);
}

static void done(struct job *job)
{
	CLEANUP(pointer_free) struct counting_job *own = (struct counting_job *)job;

	own->device->busy = false;
	own->device->pinned = own->ifindex;
	own->device->counted_ifindex = own->ifindex;
	own->core->counter_jobs--;
	core_poke(own->core);
}

void counting_advance(struct core *core, struct device *device)
{
	const int ifindex = is_to_have_counters(device) ? device->facts.ifindex : 0;
	struct counting_job *own;

	if (!core->counters_usable || core->counter_jobs >= JOBS_MAX || device->busy ||
	    device->attachment || device->damage || device_is_settling(device) ||
	    (ifindex ? ifindex == device->counted_ifindex : !device->pinned))
		return;
	own = malloc(sizeof(*own));
	if (!own)
		return;
	*own = (struct counting_job){
		.job = { .run = run, .done = done },
		.core = core,
		.device = device,
		.bpf_dir = core->paths.bpf_dir,
		.ifindex = ifindex,
	};
	TEXT_COPY(own->id, device->id);
	device->busy = true;
	core->counter_jobs++;
	workers_submit(core->workers, &own->job);
}
