/* SPDX-License-Identifier: Apache-2.0 */
#include "core/provision.h"

#include "attach/provision.h"
#include "base/error.h"
#include "base/jobs.h"
#include "base/log.h"
#include "base/text.h"
#include "core/inventory.h"
#include "core/num_vfs.h"
#include "core/shares.h"
#include "core/workload.h"
#include "kernel/link/ipoib.h"

/* Nothing tells of a group being closed, or of a module being loaded. */
#define RETRY_MIN_USEC (500 * USEC_PER_MSEC)
#define RETRY_MAX_USEC (30 * USEC_PER_SEC)

struct provision_job {
	struct core *core;
	struct device *device;
	struct provision provision;
};

static bool is_for_vfio(const struct device *device)
{
	return device->pool && (pool_flags(device->pool) & KIND_USER_DRIVER);
}

static bool lacks_consent(const struct device *device)
{
	return device->info.group.made_up && !device->pool->allow_no_iommu;
}

static bool lacks_guid(const struct device *device)
{
	const struct device_info *info = &device->info;

	if (!device->pool || device->pool->mode != POOL_SRIOV)
		return false;
	return ipoib_lacks_port_guid(&info->hardware.mac) ||
	       (device->pool->is_rdma && info->rdma.name[0] && !info->rdma.node_guid);
}

/* Once a GUID has been seen, a VF that loses it gets another try. */
static void note_guid(struct device *device)
{
	const struct device_info *info = &device->info;

	if (device->pool && info->ifindex && !lacks_guid(device) &&
	    (info->rdma.name[0] || !device->pool->is_rdma))
		device->guid_tried = false;
}

static enum provision_kind needed(const struct core *core, const struct device *device)
{
	const struct device_info *info = &device->info;
	const bool bound = vfio_is_driver(info->hardware.driver);
	bool to_be_bound;

	if (!device->present || !info->hardware.pci[0] || device->share_of[0] ||
	    device_lease(device) != DEVICE_UNLEASED)
		return PROVISION_NONE;
	to_be_bound =
		is_for_vfio(device) && !lacks_consent(device) && !num_vfs_wants_back(core, device);
	if (device->original_driver.known && !to_be_bound)
		return PROVISION_UNBIND;
	if (info->host_use[0] || info->in_use || shares_are_held(core, device))
		return PROVISION_NONE;
	if (lacks_guid(device) && !device->guid_tried)
		return PROVISION_GUID;
	return to_be_bound && !bound ? PROVISION_BIND : PROVISION_NONE;
}

static void forget_failure(struct device *device)
{
	pointer_free(&device->provision_error);
	device->provision_retry_usec = 0;
}

static int run(void *data, struct error *error)
{
	struct provision_job *own = data;

	return provision_run(&own->provision, error);
}

static void done(void *data, int result, struct error *error)
{
	struct provision_job *own = data;
	const struct provision *provision = &own->provision;
	struct device *device = own->device;
	struct core *core = own->core;

	device->busy = false;
	device->guid_tried = device->guid_tried || provision->kind == PROVISION_GUID;
	device->original_driver = provision->original_driver;
	if (result < 0 &&
	    !(device->provision_error && text_equal(device->provision_error, error->message)))
		log_about(LOG_WARNING, NULL, device->id, "%s", error->message);
	/* Without a GUID it still serves those who use neither IPoIB nor rdma_cm. */
	if (result < 0 && provision->kind != PROVISION_GUID) {
		if (!device->provision_error)
			device->provision_backoff_usec = 0;
		text_replace(&device->provision_error, error->message);
		device->provision_retry_usec = backoff_next(&device->provision_backoff_usec,
							    RETRY_MIN_USEC, RETRY_MAX_USEC);
	} else {
		forget_failure(device);
	}
	inventory_update(core, device, provision->scanned ? &provision->info : NULL);
	workloads_retry(core, true);
}

static const struct job_type provision_job = {
	.size = sizeof(struct provision_job),
	.limit = 4,
	.run = run,
	.done = done,
};

void provision_advance(struct core *core, struct device *device)
{
	const enum provision_kind kind = needed(core, device);
	struct provision_job job;

	note_guid(device);
	if (kind == PROVISION_NONE && !device->busy)
		forget_failure(device);
	if (kind == PROVISION_NONE || device->busy || !jobs_have_room(core->jobs, &provision_job) ||
	    (device->info.ifindex && device_is_settling(device)) ||
	    num_vfs_pf_is_busy(core, device) || !core_is_due(core, device->provision_retry_usec))
		return;
	job = (struct provision_job){
		.core = core,
		.device = device,
		.provision = { .kind = kind,
			       .paths = &core->paths,
			       .allow_no_iommu = device->pool && device->pool->allow_no_iommu,
			       .original_driver = device->original_driver },
	};
	TEXT_COPY(job.provision.id, device->id);
	device->busy = job_start(core->jobs, &provision_job, NULL, &job);
}

bool provision_is_pending(const struct core *core)
{
	for (size_t i = 0; i < core->device_count; i++)
		if (!core->devices[i]->provision_error &&
		    needed(core, core->devices[i]) != PROVISION_NONE)
			return true;
	return jobs_count(core->jobs, &provision_job) > 0;
}

const char *provision_reason(const struct core *core, const struct device *device)
{
	if (device->provision_error)
		return device->provision_error;
	if (needed(core, device) != PROVISION_NONE)
		return "it is being prepared for its pool";
	if (is_for_vfio(device) && !device->info.hardware.pci[0])
		return "it is no PCI function, and so is not bound to " VFIO_DRIVER;
	if (is_for_vfio(device) && lacks_consent(device))
		return "VFIO has it without an IOMMU, and its pool does not have allowNoIommu: true";
	if (is_for_vfio(device) && !vfio_is_driver(device->info.hardware.driver))
		return device->info.in_use ? "it is in use, and so is not bound to " VFIO_DRIVER
					   : "the number of VFs on its PF is being changed";
	return NULL;
}
