/* SPDX-License-Identifier: Apache-2.0 */
#include "core/repair.h"

#include "base/log.h"
#include "base/text.h"
#include "core/debts.h"
#include "core/inventory.h"
#include "core/store/journal.h"
#include "core/transfer/scrub.h"
#include "core/waiter.h"
#include "core/workers.h"

#define GONE_CHECK_USEC (10 * USEC_PER_SEC)

struct repair_job {
	struct job job;
	struct core *core;
	struct device *device;
	const struct paths *paths;
	char id[DEVICE_ID_SIZE];
	uint64_t cookie;
	bool requested; /* otherwise it only looks whether the device died with its workload */
	bool surveyed;
	struct surveyed facts;
	int result;
	struct error error;
};

void repair_request(struct core *core, struct device *device)
{
	if (device->damage)
		device->repair_wanted = true;
	else
		device->attachment->repair_wanted = true;
	core_poke(core);
}

static void run(struct job *job)
{
	struct repair_job *own = (struct repair_job *)job;
	int r;

	if (own->requested)
		r = scrub_device(own->paths, own->id, own->cookie, &own->error);
	else
		r = scrub_namespace_lives(own->cookie) ? -EBUSY : 0;
	own->surveyed = survey_one(own->id, &own->facts, NULL) == 0;
	if (r == 0 && !own->requested && own->surveyed)
		r = -EBUSY;
	if (r == 0) {
		r = journal_forget_damaged(own->paths->runtime_dir, own->id, own->cookie);
		if (r < 0)
			error_errno(&own->error, r, "cannot remove its damaged lease");
	}
	own->result = r;
}

static void done(struct job *job)
{
	CLEANUP(pointer_free) struct repair_job *own = (struct repair_job *)job;
	struct device *device = own->device;
	struct core *core = own->core;

	device->busy = false;
	device->damage_check_usec = clock_now_usec() + GONE_CHECK_USEC;
	core_poke(core);
	if (own->result == 0) {
		log_about(LOG_INFO, NULL, device->id, "%s",
			  own->surveyed ? "repaired" : "it no longer exists");
		pointer_free(&device->damage);
		device->repair_wanted = false;
		inventory_update(core, device, own->surveyed ? &own->facts : NULL);
		debts_request(core);
	} else if (!own->requested) {
		return;
	} else {
		error_prefix(&own->error, 0, "cannot repair %s", device->id);
	}
	waiters_resolve(core, device, MILESTONE_RELEASED, own->result, own->error.message);
}

void repair_advance(struct core *core, struct device *device)
{
	struct repair_job *own;

	if (!device->damage || device->busy ||
	    !(device->repair_wanted || ((!device->present || device->share_of[0]) &&
					core_is_due(core, device->damage_check_usec))))
		return;
	own = malloc(sizeof(*own));
	if (!own)
		return;
	*own = (struct repair_job){
		.job = { .run = run, .done = done },
		.core = core,
		.device = device,
		.paths = &core->paths,
		.cookie = device->damage_cookie,
		.requested = device->repair_wanted,
	};
	TEXT_COPY(own->id, device->id);
	device->repair_wanted = false;
	device->busy = true;
	workers_submit(core->workers, &own->job);
}
