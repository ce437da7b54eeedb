/* SPDX-License-Identifier: Apache-2.0 */
#include "core/recover.h"

#include <inttypes.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/log.h"
#include "base/text.h"
#include "core/attachment_list.h"
#include "core/calls.h"
#include "core/container_edits.h"
#include "core/inventory.h"
#include "core/liveness.h"
#include "core/reconcile.h"
#include "core/repair.h"
#include "core/request.h"
#include "store/lease_file.h"

#include "vfplug.h"
#include "core/health.h"
#include "core/transition.h"
#include "kernel/ns/process.h"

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
		liveness_clear(workload);
		workload_free(workload);
		*ret = NULL;
		return r == -ESRCH ? 0 : r;
	}
	workload_step(workload, WORKLOAD_ON_RECOVERED);
	workload->file_stale = true; /* until take_file() has one that fits */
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

	if (!device || repair_note_lease(core, device, entry) < 0)
		return -ENOMEM;
	if (!lease)
		return 0;
	if (device->attachment) {
		log_about(LOG_ERR, NULL, device->id, "it has two leases; the second is left alone");
		return 0;
	}
	if (lease->was_attached &&
	    !(source_named(core, lease->owner.source)->flags & SOURCE_TRIALS) &&
	    (lease->phase == LEASE_ATTACHED || lease->phase == LEASE_ATTACHING))
		r = revive(core, &lease->owner, &workload);
	/* A call's lease may be from before the pod was reported. */
	if (r == 0 && workload && !lease->call && request_count_own(workload) == 0 &&
	    workload->attachment_count > 0) {
		workload->source = source_named(core, lease->owner.source);
		TEXT_COPY(workload->owner.source, lease->owner.source);
		workload->owner.interface_count = lease->owner.interface_count;
		workload->owner.late = lease->owner.late;
	}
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

/* An earlier release may have leased a device since. Where the two differ, the leases are right. */
static bool fits_leases(const struct workload_file *file, const struct workload *workload)
{
	const struct request *request = &file->request;

	for (size_t i = 0; i < workload->attachment_count; i++) {
		const struct lease *lease = workload->attachments[i]->lease;

		if (!strv_contains(&file->tokens, lease->token) ||
		    !(request->detached || request->relabelled || lease->call ||
		      request_has(request, lease)))
			return false;
	}
	return request->detached || request->relabelled || request_count_own(workload) == 0 ||
	       request_count_wanted(request) == workload->owner.interface_count;
}

static void drop_ended_containers(struct health *health)
{
	for (size_t i = health->unedited_count; i-- > 0;) {
		struct process_ref *process = &health->unedited[i];
		CLEANUP(fd_close)
		int pidfd = process->pid ? process_open(process->pid, &process->start_ticks) : -1;

		if (pidfd == -ESRCH)
			ARRAY_REMOVE(health->unedited, health->unedited_count, i);
	}
}

static void take_file(struct core *core, uint64_t cookie)
{
	CLEANUP(workload_file_clear) struct workload_file file = { 0 };
	struct workload *workload = NULL;
	struct error error;
	int r = workload_file_load(core->paths.runtime_dir, core->boot_id, cookie, &file, &error);

	if (r == 0 &&
	    (file.request.detached || file.request.relabelled || workload_in_netns(core, cookie)) &&
	    (r = revive(core, &file.owner, &workload)) < 0)
		error_errno(&error, r, "cannot open its namespace");
	if (r < 0 && r != -ESTALE)
		log_warning("going by the leases alone for workloads/%" PRIu64 ".json: %s", cookie,
			    error.message);
	if (!workload || !fits_leases(&file, workload)) {
		workload_file_remove(core->paths.runtime_dir, cookie);
		return;
	}
	drop_ended_containers(&file.health);
	workload->request = file.request;
	workload->health = file.health;
	workload->file_stale = false;
	file.request = (struct request){ 0 };
	file.health = (struct health){ 0 };
}

/* The interfaces whose leases are missing or damaged get an empty policy. */
static int request_from_leases(struct workload *workload)
{
	struct request *request = &workload->request;
	int r = labels_copy(&request->labels, &workload->attachments[0]->lease->labels);

	/* The first release kept none. */
	request->labels_partial =
		request->labels.count == 0 || request->labels.count >= LEASE_LABELS_MAX;
	for (size_t i = 0; r == 0 && i < workload->attachment_count; i++) {
		const struct lease *lease = workload->attachments[i]->lease;

		while (r == 0 &&
		       request->policies.count < MIN(lease->position, VFPLUG_INTERFACES_MAX))
			r = strv_add(&request->policies, "");
		if (r == 0)
			r = strv_add(&request->policies, lease->call ? REQUEST_GAP : lease->policy);
		if (r == 0 && lease->call && !request_has(request, lease))
			r = strv_add(&request->calls, lease->call);
	}
	while (r == 0 && request_count_wanted(request) <
				 MIN(workload->owner.interface_count, VFPLUG_INTERFACES_MAX))
		r = strv_add(&request->policies, "");
	return r;
}

/* Nobody would repeat its calls, so it keeps their leases whatever became of the others. Its labels
 * are matched again when it is next reported. */
static void keep_calls(struct workload *workload)
{
	if (request_count_missing(workload) >
	    damaged_leases_in(workload->core, workload->owner.netns_cookie)) {
		strv_clear(&workload->request.policies);
		workload->file_stale = true;
	}
	workload->unreported = request_count_wanted(&workload->request) == 0;
	if (workload->unreported)
		workload->owner.interface_count = 0;
}

/* A damaged lease may be any call's. */
static void forget_released_calls(struct workload *workload)
{
	if (damaged_leases_in(workload->core, workload->owner.netns_cookie) == 0)
		calls_forget_released(workload);
}

static int resume(struct workload *workload)
{
	if (workload->request.detached) {
		reconcile_detach(workload);
		return 0;
	}
	if (workload->attachment_count == 0) {
		forget_released_calls(workload);
		strv_clear(&workload->request.policies);
		workload->awaits_report = true;
		workload_step(workload, WORKLOAD_ON_RELEASED);
		netns_close(&workload->netns);
		return 0;
	}
	qsort(workload->attachments, workload->attachment_count, sizeof(*workload->attachments),
	      compare_position);
	if (workload->file_stale && request_from_leases(workload) < 0)
		return -ENOMEM;
	workload->edits_sent = workload->unchecked = true;
	forget_released_calls(workload);
	if (workload->request.calls.count > 0 || request_count_own(workload) == 0)
		keep_calls(workload);
	if (request_count_missing(workload) == 0) {
		network_status_update(workload);
	} else if (request_count_missing(workload) >
		   damaged_leases_in(workload->core, workload->owner.netns_cookie)) {
		log_about(LOG_WARNING, owner_title(&workload->owner).text, NULL,
			  "it has only some of its interfaces; releasing those");
		workload_end(workload);
	}
	return 0;
}

int recover_leases(struct core *core, struct error *error)
{
	CLEANUP(pointer_free) uint64_t *cookies = NULL;
	size_t count = 0;
	int r = lease_file_load(core->paths.runtime_dir, core->boot_id, take_entry, core, error);

	if (r < 0)
		return r;
	r = workload_file_list(core->paths.runtime_dir, &cookies, &count);
	if (r < 0)
		log_warning("going by the leases alone: cannot list %s/workloads: %s",
			    core->paths.runtime_dir, strerror(-r));
	for (size_t i = 0; i < count; i++)
		take_file(core, cookies[i]);
	for (size_t i = 0; i < core->workload_count; i++)
		if (resume(core->workloads[i]) < 0)
			return error_no_memory(error);
	inventory_assign_pools(core);
	network_status_prune(core);
	return 0;
}
