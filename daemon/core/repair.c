/* SPDX-License-Identifier: Apache-2.0 */
#include "core/repair.h"

#include "attach/reset.h"
#include "base/jobs.h"
#include "base/log.h"
#include "base/text.h"
#include "core/attachment.h"
#include "core/inventory.h"
#include "core/ipam_gc.h"
#include "core/waiter.h"
#include "store/lease_file.h"

#define GONE_CHECK_USEC (10 * USEC_PER_SEC)

/* The worker reads only what stays the same while the device is busy. */
struct repair_job {
	struct core *core;
	struct device *device;
	bool requested; /* otherwise it only looks whether the device died with its workload */
	bool scanned;
	struct device_info info;
};

int repair_note_lease(struct core *core, struct device *device,
		      const struct lease_file_entry *entry)
{
	struct error reason;

	/* A lease that reads is the later one: the device was repaired and leased again. */
	if (entry->lease)
		pointer_free(&device->lease_error);
	if (entry->lease || device_lease(device) != DEVICE_UNLEASED)
		return 0;
	error_set(&reason, 0, "%s; run vfplugctl repair once its workload has ended",
		  entry->lease_error.message);
	log_about(LOG_ERR, NULL, device->id, "quarantined: %s", reason.message);
	/* Without a PCI address its id is its name, by which its pool may select it. */
	if (!device->present)
		TEXT_COPY(device->info.hardware.name, device->id);
	device->lease_error_cookie = entry->netns_cookie;
	core_schedule(core);
	return text_replace(&device->lease_error, reason.message);
}

void repair_request(struct core *core, struct device *device)
{
	if (device->lease_error)
		device->repair_wanted = true;
	else
		device->attachment->repair_wanted = true;
	core_schedule(core);
}

static int run(void *data, struct error *error)
{
	struct repair_job *own = data;
	const struct paths *paths = &own->core->paths;
	const char *id = own->device->id;
	const uint64_t cookie = own->device->lease_error_cookie;
	int r;

	if (own->requested)
		r = reset_device(paths, id, cookie, error);
	else
		r = reset_namespace_lives(cookie) ? -EBUSY : 0;
	own->scanned = scan_one(id, &own->info, NULL) == 0;
	if (r == 0 && !own->requested && own->scanned)
		r = -EBUSY;
	if (r == 0) {
		r = lease_file_forget_damaged(paths->runtime_dir, id, cookie);
		if (r < 0)
			error_errno(error, r, "cannot remove its damaged lease");
	}
	return r;
}

static void done(void *data, int result, struct error *error)
{
	struct repair_job *own = data;
	struct device *device = own->device;
	struct core *core = own->core;

	device->busy = false;
	device->lease_error_check_usec = clock_now_usec() + GONE_CHECK_USEC;
	if (result == 0) {
		log_about(LOG_INFO, NULL, device->id, "%s",
			  own->scanned ? "repaired" : "it no longer exists");
		pointer_free(&device->lease_error);
		device->repair_wanted = false;
		inventory_update(core, device, own->scanned ? &own->info : NULL);
		ipam_gc_request(core);
	} else if (!own->requested) {
		return;
	} else {
		error_prefix(error, 0, "cannot repair %s", device->id);
	}
	waiters_resolve(core, device, WAIT_RELEASED, result, error->message);
}

static const struct job_type repair_job = {
	.size = sizeof(struct repair_job),
	.limit = 8,
	.run = run,
	.done = done,
};

void repair_advance(struct core *core, struct device *device)
{
	struct repair_job job = { .core = core,
				  .device = device,
				  .requested = device->repair_wanted };

	if (!device->lease_error || device->busy ||
	    !(device->repair_wanted || ((!device->present || device->share_of[0]) &&
					core_is_due(core, device->lease_error_check_usec))))
		return;
	device->busy = job_start(core->jobs, &repair_job, NULL, &job);
	if (device->busy)
		device->repair_wanted = false;
}
