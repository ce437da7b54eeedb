/* SPDX-License-Identifier: Apache-2.0 */
#include "core/repair.h"

#include "attach/reset.h"
#include "base/log.h"
#include "base/text.h"
#include "base/jobs.h"
#include "core/inventory.h"
#include "core/waiter.h"
#include "core/ipam_gc.h"
#include "store/lease_file.h"
#include "core/attachment.h"

#define GONE_CHECK_USEC (10 * USEC_PER_SEC)

struct repair_job {
	struct core *core;
	struct device *device;
	const struct paths *paths;
	char id[DEVICE_ID_SIZE];
	uint64_t cookie;
	bool requested; /* otherwise it only looks whether the device died with its workload */
	bool scanned;
	struct device_info info;
};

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
	int r;

	if (own->requested)
		r = reset_device(own->paths, own->id, own->cookie, error);
	else
		r = reset_namespace_lives(own->cookie) ? -EBUSY : 0;
	own->scanned = scan_one(own->id, &own->info, NULL) == 0;
	if (r == 0 && !own->requested && own->scanned)
		r = -EBUSY;
	if (r == 0) {
		r = lease_file_forget_damaged(own->paths->runtime_dir, own->id, own->cookie);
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
	struct repair_job job;

	if (!device->lease_error || device->busy ||
	    !(device->repair_wanted || ((!device->present || device->share_of[0]) &&
					core_is_due(core, device->lease_error_check_usec))))
		return;
	job = (struct repair_job){
		.core = core,
		.device = device,
		.paths = &core->paths,
		.cookie = device->lease_error_cookie,
		.requested = device->repair_wanted,
	};
	TEXT_COPY(job.id, device->id);
	device->busy = job_start(core->jobs, &repair_job, NULL, &job);
	if (device->busy)
		device->repair_wanted = false;
}
