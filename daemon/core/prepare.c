/* SPDX-License-Identifier: Apache-2.0 */
#include "core/prepare.h"

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "core/inventory.h"
#include "core/num_vfs.h"
#include "core/progress.h"
#include "core/shares.h"
#include "core/transfer/preparation.h"
#include "core/workers.h"

/* Nothing tells of a group being closed, or of a module being loaded. */
#define RETRY_MIN_USEC (500 * USEC_PER_MSEC)
#define RETRY_MAX_USEC (30 * USEC_PER_SEC)
/* Few, so that a card full of new VFs does not queue ahead of an attach. */
#define JOBS_MAX 4

struct prepare_job {
	struct job job;
	struct core *core;
	struct device *device;
	struct preparation preparation;
	int result;
	struct error error;
};

static bool is_for_vfio(const struct device *device)
{
	return device->pool && device->pool->device_type == DEVICE_TYPE_VFIO;
}

static bool lacks_guid(const struct device *device)
{
	const struct surveyed *facts = &device->facts;

	return device->pool && device->pool->mode == POOL_SRIOV && device->pool->is_rdma &&
	       facts->rdma.name[0] && !facts->rdma.node_guid && !device->guid_tried;
}

static enum preparation_kind needed(const struct core *core, const struct device *device)
{
	const struct surveyed *facts = &device->facts;
	const bool bound = vfio_is_driver(facts->hardware.driver);
	bool to_be_bound;

	if (!device->present || !facts->hardware.is_vf || device->share_of[0] ||
	    device->attachment || device->damage)
		return PREPARATION_NONE;
	to_be_bound = is_for_vfio(device) && !num_vfs_wants_back(core, device);
	if (device->origin.known && !to_be_bound)
		return PREPARATION_UNBIND;
	if (facts->refusal[0] || facts->in_use || shares_are_held(core, device))
		return PREPARATION_NONE;
	if (to_be_bound && !bound)
		return PREPARATION_BIND;
	return lacks_guid(device) ? PREPARATION_GUID : PREPARATION_NONE;
}

static void forget_failure(struct device *device)
{
	pointer_free(&device->prepare_error);
	device->prepare_retry_usec = 0;
}

static void run(struct job *job)
{
	struct prepare_job *own = (struct prepare_job *)job;

	own->result = preparation_run(&own->preparation, &own->error);
}

static void done(struct job *job)
{
	CLEANUP(pointer_free) struct prepare_job *own = (struct prepare_job *)job;
	const struct preparation *preparation = &own->preparation;
	struct device *device = own->device;
	struct core *core = own->core;

	device->busy = false;
	core->prepare_jobs--;
	device->origin = preparation->origin;
	if (own->result < 0 &&
	    !(device->prepare_error && text_equal(device->prepare_error, own->error.message)))
		log_about(LOG_WARNING, NULL, device->id, "%s", own->error.message);
	/* Without a GUID it still serves those who do not use rdma_cm. */
	if (own->result < 0 && preparation->kind != PREPARATION_GUID) {
		if (!device->prepare_error)
			device->prepare_backoff_usec = 0;
		text_replace(&device->prepare_error, own->error.message);
		device->prepare_retry_usec =
			backoff_next(&device->prepare_backoff_usec, RETRY_MIN_USEC, RETRY_MAX_USEC);
	} else {
		forget_failure(device);
	}
	device->counted_ifindex = 0;
	inventory_update(core, device, preparation->surveyed ? &preparation->facts : NULL);
	progress_retry_failed(core, true);
}

void prepare_advance(struct core *core, struct device *device)
{
	const enum preparation_kind kind = needed(core, device);
	struct prepare_job *own;

	if (kind == PREPARATION_NONE && !device->busy)
		forget_failure(device);
	if (kind == PREPARATION_NONE || device->busy || core->prepare_jobs >= JOBS_MAX ||
	    (device->facts.ifindex && device_is_settling(device)) ||
	    num_vfs_pf_is_busy(core, device) || !core_is_due(core, device->prepare_retry_usec))
		return;
	own = malloc(sizeof(*own));
	if (!own)
		return;
	*own = (struct prepare_job){
		.job = { .run = run, .done = done },
		.core = core,
		.device = device,
		.preparation = { .kind = kind, .paths = &core->paths, .origin = device->origin },
	};
	TEXT_COPY(own->preparation.id, device->id);
	device->guid_tried = device->guid_tried || kind == PREPARATION_GUID;
	device->busy = true;
	core->prepare_jobs++;
	workers_submit(core->workers, &own->job);
}

bool prepare_is_pending(const struct core *core)
{
	for (size_t i = 0; core->prepare_jobs == 0 && i < core->device_count; i++)
		if (!core->devices[i]->prepare_error &&
		    needed(core, core->devices[i]) != PREPARATION_NONE)
			return true;
	return core->prepare_jobs > 0;
}

const char *prepare_reason(const struct core *core, const struct device *device)
{
	if (device->prepare_error)
		return device->prepare_error;
	if (needed(core, device) != PREPARATION_NONE)
		return "it is being prepared for its pool";
	if (is_for_vfio(device) && !vfio_is_driver(device->facts.hardware.driver))
		return device->facts.in_use ? "it is in use, and so is not bound to " VFIO_DRIVER
					    : "the number of VFs on its PF is being changed";
	return NULL;
}
