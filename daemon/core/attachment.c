/* SPDX-License-Identifier: Apache-2.0 */
#include "core/attachment.h"

#include <fcntl.h>

#include "attach/lease_op.h"
#include "base/array.h"
#include "base/log.h"
#include "base/text.h"
#include "base/jobs.h"
#include "core/conflict.h"
#include "core/inventory.h"
#include "core/link_check.h"
#include "core/waiter.h"
#include "core/workload.h"
#include "counters/bpf_counters.h"
#include "ipam/gc.h"
#include "store/lease_file.h"
#include "store/lease_nodes.h"

#define CHECK_USEC (30 * USEC_PER_SEC)
/* After a restart every lease is checked, and each job has a copy of one. */
#define CHECK_JOBS_MAX 8
#define CARRIER_POLL_MIN_USEC (50 * USEC_PER_MSEC)
#define GID_POLL_MIN_USEC USEC_PER_SEC
#define GROUP_POLL_MIN_USEC (100 * USEC_PER_MSEC)
#define GROUP_POLL_MAX_USEC (2 * USEC_PER_SEC)
#define RETRY_MIN_USEC (2 * USEC_PER_SEC)
#define QUARANTINE_RETRY_MAX_USEC (300 * USEC_PER_SEC)

struct attachment_job {
	struct attachment *attachment;
	int (*work)(struct lease_op *op, struct error *error);
	struct lease_op op;
	int result;
	struct error error;
};

#define log_lease(priority, lease, ...) \
	log_about(priority, owner_title(&(lease)->owner).text, (lease)->hardware.id, __VA_ARGS__)

struct attachment *attachment_new(struct core *core, struct device *device,
				  struct workload *workload, struct lease **lease)
{
	CLEANUP(pointer_free) char *title = strdup(owner_title(&(*lease)->owner).text);
	struct attachment *attachment = malloc(sizeof(*attachment));

	if (!title || !attachment ||
	    (workload && !ARRAY_ADD(workload->attachments, workload->attachment_count))) {
		free(attachment);
		lease_free(lease);
		return NULL;
	}
	*attachment = (struct attachment){
		.core = core,
		.device = device,
		.workload = workload,
		.lease = TAKE_PTR(*lease),
		.title = TAKE_PTR(title),
		.nsid = -1,
	};
	if (workload)
		workload->attachments[workload->attachment_count - 1] = attachment;
	*(device->attachment ? &device->next : &device->attachment) = attachment;
	core_schedule(core);
	return attachment;
}

static void leave_workload(struct attachment *attachment)
{
	struct workload *workload = TAKE_PTR(attachment->workload);

	for (size_t i = 0; workload && i < workload->attachment_count; i++)
		if (workload->attachments[i] == attachment)
			ARRAY_REMOVE(workload->attachments, workload->attachment_count, i);
}

void attachment_free(struct attachment *attachment)
{
	struct device *device;

	if (!attachment)
		return;
	device = attachment->device;
	if (device->attachment == attachment)
		device->attachment = device->next;
	device->next = NULL;
	leave_workload(attachment);
	counting_close(attachment);
	address_table_remove(&attachment->core->addresses, attachment->lease);
	lease_free(&attachment->lease);
	free(attachment->title);
	free(attachment->problem);
	free(attachment);
}

int attachment_adopt(struct attachment *attachment)
{
	attachment->state = ATTACHMENT_ATTACHED;
	counting_open(attachment);
	return address_table_add(&attachment->core->addresses, attachment->lease, ADDRESS_UNCHECKED,
				 NULL);
}

void attachment_release(struct attachment *attachment)
{
	core_schedule(attachment->core);
	if (attachment->state == ATTACHMENT_RESERVED) {
		attachment_free(attachment);
		return;
	}
	if (!attachment->release_wanted)
		attachment->released_usec = clock_now_usec();
	attachment->release_wanted = true;
	if (attachment->op)
		attachment->op->cancelled = true;
	attachment->state = ATTACHMENT_RELEASING;
}

void attachment_recheck(struct attachment *attachment)
{
	attachment->due_usec = 0;
}

/* A hint that came during the job has zeroed due_usec, and stands. */
static void schedule(struct attachment *attachment, uint64_t min_usec, uint64_t max_usec)
{
	const uint64_t due_usec = backoff_next(&attachment->backoff_usec, min_usec, max_usec);

	if (attachment->due_usec)
		attachment->due_usec = due_usec;
}

static void schedule_check(struct attachment *attachment)
{
	const struct lease *lease = attachment->lease;
	/* A GID follows its address after a moment. */
	const uint64_t min_usec = lease_has_rdma(lease) ? GID_POLL_MIN_USEC : CHECK_USEC;

	if (!link_check_covers(attachment))
		schedule(attachment, lease->announced ? min_usec : CARRIER_POLL_MIN_USEC,
			 CHECK_USEC);
}

/* Returns whether that is news. */
static bool set_problem(struct attachment *attachment, const char *message)
{
	if (attachment->problem && text_equal(attachment->problem, message))
		return false;
	text_replace(&attachment->problem, message);
	return true;
}

/* The link may have changed since the job read it, so news is read once more. */
static void follow_link(struct attachment *attachment, const struct lease_op *op)
{
	if (!lease_has_link(attachment->lease))
		return;
	if (carrier_note_link(attachment, op->link.flags) ||
	    attachment->ifindex != op->link.ifindex)
		link_check_request(attachment);
	attachment->ifindex = op->link.ifindex;
}

static void note_attached(struct attachment *attachment)
{
	struct device *device = attachment->device;

	attachment->ifindex = 0;
	carrier_expect(attachment);
	if (!device->share_of[0]) {
		device->info.ifindex = 0;
		device->present = device->present && device->info.hardware.pci[0];
		device->stale_through = attachment->core->scans_started;
	}
	counting_open(attachment);
	attachment->backoff_usec = 0;
	attachment->due_usec = UINT64_MAX;
}

static void finish_attach(struct attachment *attachment, struct attachment_job *own)
{
	struct workload *workload = attachment->workload;
	const struct lease *lease = attachment->lease;
	const bool abandoned = attachment->release_wanted;

	if (own->result == 0) {
		if (!abandoned)
			attachment->state = ATTACHMENT_ATTACHED;
		note_attached(attachment);
		follow_link(attachment, &own->op);
		schedule_check(attachment);
		log_lease(LOG_INFO, lease, "attached as %s", lease->settings.name);
		return;
	}
	error_prefix(&own->error, 0, "cannot attach %s from pool %s as %s", lease->hardware.id,
		     lease->pool, lease->settings.name);
	if (!lease->baseline)
		attachment_free(attachment);
	if (abandoned)
		return;
	workload_report_failure(workload, own->result, own->op.step_name, own->error.message,
				own->op.try_another);
}

static void finish_check(struct attachment *attachment, const struct attachment_job *own)
{
	const struct lease *lease = attachment->lease;

	if (attachment->release_wanted)
		return;
	if (own->result < 0) {
		attachment->ifindex = 0;
		if (!attachment->problem)
			attachment->backoff_usec = 0;
		if (set_problem(attachment, own->error.message))
			log_lease(LOG_WARNING, lease, "%s is lost: %s", lease->settings.name,
				  own->error.message);
		schedule(attachment, RETRY_MIN_USEC, CHECK_USEC);
		return;
	}
	if (own->op.reattach) {
		note_attached(attachment);
		attachment->workload->status_stale = true;
	}
	follow_link(attachment, &own->op);
	if (own->op.reattach || attachment->problem)
		log_lease(LOG_INFO, lease, "%s is back", lease->settings.name);
	pointer_free(&attachment->problem);
	schedule_check(attachment);
}

static void quarantine(struct attachment *attachment, const struct attachment_job *own)
{
	struct workload *workload = attachment->workload;
	struct error error;

	if (attachment->state != ATTACHMENT_QUARANTINED) {
		pointer_free(&attachment->problem);
		attachment->backoff_usec = 0;
	}
	attachment->state = ATTACHMENT_QUARANTINED;
	attachment->identity_cleared = own->op.identity_cleared;
	if (set_problem(attachment, own->error.message))
		log_lease(LOG_ERR, attachment->lease, "quarantined: %s", own->error.message);
	/* Our own moves are hints too, and must not undo the backoff. */
	attachment->due_usec =
		backoff_next(&attachment->backoff_usec, RETRY_MIN_USEC, QUARANTINE_RETRY_MAX_USEC);
	error_set(&error, 0, "%s is quarantined: %s", attachment->device->id, own->error.message);
	if (workload)
		text_replace(&workload->unreleased, error.message);
	leave_workload(attachment);
	if (!attachment->repair_wanted)
		waiters_resolve(attachment->core, attachment->device, WAIT_RELEASED, own->result,
				error.message);
}

/* Nothing tells of a group being closed, so it is tried again. Its workload need not wait. */
static void wait_for_group(struct attachment *attachment, const struct attachment_job *own)
{
	struct workload *workload = attachment->workload;
	struct error error;

	if (set_problem(attachment, own->error.message)) {
		log_lease(LOG_WARNING, attachment->lease, "not released yet: %s",
			  own->error.message);
		attachment->backoff_usec = 0;
	}
	attachment->state = ATTACHMENT_RELEASING;
	attachment->due_usec =
		backoff_next(&attachment->backoff_usec, GROUP_POLL_MIN_USEC, GROUP_POLL_MAX_USEC);
	error_set(&error, 0, "%s stays taken: %s", attachment->device->id, own->error.message);
	if (workload)
		text_replace(&workload->unreleased, error.message);
	leave_workload(attachment);
	waiters_resolve(attachment->core, attachment->device, WAIT_RELEASED, own->result,
			error.message);
}

static void finish_release(struct attachment *attachment, const struct attachment_job *own)
{
	struct device *device = attachment->device;
	struct core *core = attachment->core;

	if (own->result < 0 && own->op.held_open) {
		wait_for_group(attachment, own);
		return;
	}
	if (own->result < 0) {
		quarantine(attachment, own);
		return;
	}
	log_lease(LOG_INFO, attachment->lease,
		  own->op.gone ? "released; the device no longer exists" : "released");
	if (attachment->lease->was_attached)
		durations_add(&core->statistics.release,
			      clock_now_usec() - attachment->released_usec);
	attachment_free(attachment);
	device->counted_ifindex = 0;
	inventory_update(core, device, own->op.scanned ? &own->op.info : NULL);
	waiters_resolve(core, device, WAIT_RELEASED, 0, NULL);
	workloads_retry(core, true);
}

static int run(void *data, struct error *error)
{
	struct attachment_job *own = data;

	return own->work(&own->op, error);
}

static void done(void *data, int result, struct error *error)
{
	struct attachment_job *own = data;
	struct attachment *attachment = own->attachment;
	struct core *core = attachment->core;

	attachment->op = NULL;
	attachment->nsid = own->op.nsid;
	own->result = result;
	own->error = *error;
	core->trim_wanted = true;
	if (own->work == lease_op_check && attachment->workload &&
	    !lease_nodes_equal(attachment->lease, own->op.lease))
		attachment->workload->nodes_changed = true;
	lease_free(&attachment->lease);
	attachment->lease = TAKE_PTR(own->op.lease);
	attachment->device->pinned = core->counters_usable;
	if (own->work == lease_op_attach)
		finish_attach(attachment, own);
	else if (own->work == lease_op_check)
		finish_check(attachment, own);
	else
		finish_release(attachment, own);
	if (own->op.del_failed)
		ipam_gc_request(core);
}

static void clear(void *data)
{
	lease_op_clear(&((struct attachment_job *)data)->op);
}

static const struct job_type attach_job = {
	.size = sizeof(struct attachment_job),
	.limit = 32,
	.run = run,
	.done = done,
	.clear = clear,
};

static const struct job_type release_job = {
	.size = sizeof(struct attachment_job),
	.limit = 32,
	.run = run,
	.done = done,
	.clear = clear,
};

static const struct job_type check_job = {
	.size = sizeof(struct attachment_job),
	.limit = CHECK_JOBS_MAX,
	.run = run,
	.done = done,
	.clear = clear,
};

static int prepare(const struct attachment *attachment, struct lease_op *op)
{
	const struct workload *workload = attachment->workload;
	const struct core *core = attachment->core;
	const uint64_t timeout_usec = core->config->attach_timeout_usec;

	*op = LEASE_OP_NONE;
	op->paths = &core->paths;
	op->addresses = &attachment->core->addresses;
	op->host_netns_fd = core->host.fd;
	op->packet_sizes = core->config->metrics_packet_sizes;
	op->deadline_usec = workload && workload->phase == WORKLOAD_ATTACHING
				    ? workload->deadline_usec
				    : clock_now_usec() + timeout_usec;
	op->ipam_del_timeout_usec = ipam_gc_del_timeout_usec(core);
	op->may_rebind = attachment->lease->phase != LEASE_QUARANTINED || attachment->repair_wanted;
	if (workload) {
		op->netns_fd = fcntl(workload->netns.fd, F_DUPFD_CLOEXEC, 3);
		if (op->netns_fd < 0)
			return -errno;
	}
	if (text_replace(&op->netns_path, workload ? workload_netns_path(workload).text : "") < 0 ||
	    strv_add_all(&op->cni_path, &core->config->cni_path) < 0)
		return -ENOMEM;
	return lease_copy(attachment->lease, &op->lease);
}

/* After a failure, a later pass of the reconciler comes back to it. */
static void start(struct attachment *attachment,
		  int (*work)(struct lease_op *op, struct error *error))
{
	struct attachment_job job = { .attachment = attachment, .work = work }, *own;

	if (prepare(attachment, &job.op) < 0) {
		lease_op_clear(&job.op);
		return;
	}
	own = job_start(attachment->core->jobs,
			work == lease_op_attach	 ? &attach_job
			: work == lease_op_check ? &check_job
						 : &release_job,
			NULL, &job);
	if (!own)
		return;
	attachment->op = &own->op;
	attachment->repair_wanted = false;
	attachment->due_usec = UINT64_MAX;
	if (work == lease_op_attach)
		attachment->state = ATTACHMENT_ATTACHING;
}

void attachment_save_owner(struct attachment *attachment)
{
	struct lease *lease = attachment->lease;

	if (!attachment->save_wanted || attachment->release_wanted || attachment->op)
		return;
	if (owner_assign(&lease->owner, &attachment->workload->owner) == 0 &&
	    text_replace(&attachment->title, owner_title(&lease->owner).text) == 0 &&
	    (!lease->baseline ||
	     lease_file_save(attachment->core->paths.runtime_dir, lease, NULL) == 0))
		attachment->save_wanted = false;
}

void attachment_advance(struct device *device)
{
	struct attachment *attachment = device->attachment;

	/* Its addresses may be yet to announce, and an RDMA port follows the carrier. */
	if (attachment && carrier_advance(attachment) && !link_check_covers(attachment))
		attachment_recheck(attachment);
	if (!attachment || attachment->op || device->busy)
		return;
	attachment_save_owner(attachment);

	switch (attachment->state) {
	case ATTACHMENT_RESERVED:
		if (!device_is_settling(device) && !workload_is_reserved(attachment->workload) &&
		    !conflict_of(attachment))
			start(attachment, lease_op_attach);
		break;
	case ATTACHMENT_ATTACHING:
		break;
	case ATTACHMENT_ATTACHED:
		if (jobs_have_room(attachment->core->jobs, &check_job) &&
		    !device_is_settling(device) &&
		    core_is_due(attachment->core, attachment->due_usec))
			start(attachment, lease_op_check);
		break;
	case ATTACHMENT_RELEASING:
		if (attachment->workload || core_is_due(attachment->core, attachment->due_usec))
			start(attachment, lease_op_release);
		break;
	case ATTACHMENT_QUARANTINED:
		if (attachment->repair_wanted ||
		    core_is_due(attachment->core, attachment->due_usec))
			start(attachment, lease_op_release);
		break;
	}
}
