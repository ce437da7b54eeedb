/* SPDX-License-Identifier: Apache-2.0 */
#include "core/recover.h"

#include "base/log.h"
#include "base/text.h"
#include "core/attachment_list.h"
#include "core/container_edits.h"
#include "core/inventory.h"
#include "core/liveness.h"
#include "core/reconcile.h"
#include "core/workload.h"
#include "store/lease_file.h"

static int take_damaged(struct core *core, struct device *device,
			const struct lease_file_entry *entry)
{
	struct error reason;

	/* A lease that reads is the later one: the device was repaired and leased again. */
	if (device->attachment || device->lease_error)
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

/* A later release may have had more. */
static const struct source_type *source_named(const struct core *core, const char *name)
{
	static const struct source_type unknown = { .name = "unknown" };

	for (size_t i = 0; core->sources[i]; i++)
		if (text_equal(core->sources[i]->name, name))
			return core->sources[i];
	return &unknown;
}

/* Gives NULL if it has ended. */
static int revive(struct core *core, const struct owner *owner, struct workload **ret)
{
	struct workload *workload = workload_in_netns(core, owner->netns_cookie);
	int r;

	if (workload) {
		*ret = text_equal(workload->owner.id, owner->id) ? workload : NULL;
		return 0;
	}
	workload = workload_new(core, source_named(core, owner->source));
	if (!workload)
		return -ENOMEM;
	r = owner_assign(&workload->owner, owner);
	workload->owner.is_pod = workload_is_pod(workload);
	if (r == 0)
		r = liveness_resume(workload);
	if (r < 0) {
		workload_free(workload);
		*ret = NULL;
		return r == -ESRCH ? 0 : r;
	}
	workload->phase = WORKLOAD_READY;
	*ret = workload;
	return 0;
}

static int take_entry(struct lease_file_entry *entry, void *userdata)
{
	struct core *core = userdata;
	struct device *device = device_ensure(core, entry->id);
	const struct lease *lease = entry->lease;
	struct workload *workload = NULL;
	int r = 0;

	if (!device)
		return -ENOMEM;
	if (!lease)
		return take_damaged(core, device, entry);
	if (device->attachment) {
		log_about(LOG_ERR, NULL, device->id, "it has two leases; the second is left alone");
		return 0;
	}
	pointer_free(&device->lease_error);
	if (lease->was_attached &&
	    (lease->phase == LEASE_ATTACHED || lease->phase == LEASE_ATTACHING))
		r = revive(core, &lease->owner, &workload);
	if (r < 0)
		return r;
	return attachment_recover(core, device, workload, &entry->lease);
}

static int compare_position(const void *a, const void *b)
{
	const uint32_t first = (*(struct attachment *const *)a)->lease->position;
	const uint32_t second = (*(struct attachment *const *)b)->lease->position;

	return (first > second) - (first < second);
}

static bool is_whole(const struct workload *workload)
{
	const struct owner *owner = &workload->owner;

	return workload->attachment_count >= owner->interface_count ||
	       workload_damaged_device(workload->core, owner->netns_cookie,
				       owner->interface_count - workload->attachment_count - 1);
}

int recover_leases(struct core *core, struct error *error)
{
	const int r =
		lease_file_load(core->paths.runtime_dir, core->boot_id, take_entry, core, error);

	if (r < 0)
		return r;
	for (size_t i = 0; i < core->workload_count; i++) {
		struct workload *workload = core->workloads[i];

		qsort(workload->attachments, workload->attachment_count,
		      sizeof(*workload->attachments), compare_position);
		if (is_whole(workload)) {
			workload->edits_sent = true;
			if (workload->attachment_count >= workload->owner.interface_count)
				network_status_write(workload, NULL);
			continue;
		}
		log_about(LOG_WARNING, owner_title(&workload->owner).text, NULL,
			  "it has only some of its interfaces; releasing those");
		reconcile_end(workload, false);
	}
	inventory_assign_pools(core);
	network_status_prune(core);
	return 0;
}
