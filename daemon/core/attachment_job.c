/* SPDX-License-Identifier: Apache-2.0 */
#include "core/attachment_job.h"

#include <fcntl.h>

#include "attach/drift.h"
#include "attach/lease_op.h"
#include "base/jobs.h"
#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "core/address_grant.h"
#include "core/attachment_list.h"
#include "core/bonds.h"
#include "core/carrier.h"
#include "core/conflict.h"
#include "core/drift.h"
#include "core/history.h"
#include "core/inventory.h"
#include "core/ipam_gc.h"
#include "core/link_changes.h"
#include "core/link_check.h"
#include "core/transition.h"
#include "core/trial.h"
#include "core/waiter.h"
#include "kernel/netlink/tape.h"
#include "store/lease_nodes.h"

#define CHECK_USEC (30 * USEC_PER_SEC)
#define CARRIER_POLL_MIN_USEC (50 * USEC_PER_MSEC)
#define GID_POLL_MIN_USEC USEC_PER_SEC
#define GROUP_POLL_MIN_USEC (100 * USEC_PER_MSEC)
#define GROUP_POLL_MAX_USEC (2 * USEC_PER_SEC)
#define RETRY_MIN_USEC (2 * USEC_PER_SEC)
#define QUARANTINE_RETRY_MAX_USEC (300 * USEC_PER_SEC)

struct op_job {
	struct attachment *attachment;
	struct lease_op *op;
	int (*work)(struct lease_op *op, struct error *error);
};

/* A recheck that came during the job has zeroed due_usec, and stands. */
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
	link_changes_note(attachment, &op->link);
}

static void note_attached(struct attachment *attachment)
{
	struct device *device = attachment->device;

	attachment->ifindex = 0;
	carrier_expect(attachment);
	link_changes_note(attachment, NULL);
	drift_request(attachment);
	if (!device->share_of[0]) {
		device->info.ifindex = 0;
		device->present = device->present && device->info.hardware.pci[0];
		device->stale_through = attachment->core->scans_started;
	}
	OBSERVERS_NOTIFY(&attachment->core->observers, attached, attachment->lease);
	attachment->backoff_usec = 0;
	attachment->due_usec = UINT64_MAX;
}

static void finish_attach(struct attachment *attachment, const struct lease_op *op, int result,
			  struct error *error)
{
	const struct lease *lease = attachment->lease;
	const bool cancelled = attachment->state == ATTACHMENT_CANCELLING;

	attachment_transition(attachment, result == 0 ? ON_JOB_SUCCEEDED : ON_JOB_FAILED);
	if (result == 0) {
		note_attached(attachment);
		address_grant_finish(attachment, op);
		follow_link(attachment, op);
		schedule_check(attachment);
		history_log(LOG_INFO, "attached", lease, "attached as %s", lease->settings.name);
		return;
	}
	error_prefix(error, 0, "cannot attach %s from pool %s as %s", lease->hardware.id,
		     lease->pool, lease->settings.name);
	if (!cancelled)
		workload_fail(attachment->workload, result, op->step_name, error->message,
			      op->try_another);
	if (!lease->baseline)
		attachment_free(attachment);
}

static void finish_check(struct attachment *attachment, const struct lease_op *op, int result,
			 const struct error *error)
{
	const char *name = attachment->lease->settings.name;
	const bool was_lost = attachment->state == ATTACHMENT_LOST;

	if (!attachment->checked)
		drift_request(attachment);
	attachment->checked = true;
	attachment_transition(attachment, result == 0 ? ON_JOB_SUCCEEDED : ON_JOB_FAILED);
	drift_note_job(attachment, op->drift);
	if (attachment_is_leaving(attachment))
		return;
	if (result < 0) {
		attachment->ifindex = 0;
		link_changes_note(attachment, NULL);
		if (!was_lost)
			attachment->backoff_usec = 0;
		if (set_problem(attachment, error->message))
			history_log(LOG_WARNING, "lost", attachment->lease, "%s is lost: %s", name,
				    error->message);
		schedule(attachment, RETRY_MIN_USEC, CHECK_USEC);
		return;
	}
	if (op->reattach) {
		note_attached(attachment);
		attachment->workload->status_stale = true;
	}
	/* After a restart or a loss, nothing is known of what happened meanwhile. */
	if (!attachment->ifindex)
		link_changes_request(attachment);
	follow_link(attachment, op);
	if (op->reattach || was_lost)
		history_log(LOG_INFO, "put_back", attachment->lease, "%s is back", name);
	pointer_free(&attachment->problem);
	schedule_check(attachment);
}

static void quarantine(struct attachment *attachment, const struct lease_op *op,
		       struct error *error)
{
	if (attachment_status(attachment) != DEVICE_QUARANTINED) {
		pointer_free(&attachment->problem);
		attachment->backoff_usec = 0;
	}
	attachment_transition(attachment,
			      op->identity_cleared ? ON_JOB_FAILED_DISOWNED : ON_JOB_FAILED);
	if (set_problem(attachment, error->message))
		history_log(LOG_ERR, "quarantined", op->lease, "quarantined: %s", error->message);
	/* Our own moves cause rechecks too, which must not undo the backoff. */
	attachment->due_usec =
		backoff_next(&attachment->backoff_usec, RETRY_MIN_USEC, QUARANTINE_RETRY_MAX_USEC);
	error_prefix(error, 0, "%s is quarantined", attachment->device->id);
}

/* Nothing tells of a group being closed, so it is tried again. */
static void wait_for_group(struct attachment *attachment, const struct lease_op *op,
			   struct error *error)
{
	attachment_transition(attachment, ON_JOB_FAILED_HELD_OPEN);
	if (set_problem(attachment, error->message)) {
		history_log(LOG_WARNING, "held_open", op->lease, "not released yet: %s",
			    error->message);
		attachment->backoff_usec = 0;
	}
	attachment->due_usec =
		backoff_next(&attachment->backoff_usec, GROUP_POLL_MIN_USEC, GROUP_POLL_MAX_USEC);
	error_prefix(error, 0, "%s stays taken", attachment->device->id);
}

static void fail_release(struct attachment *attachment, const struct lease_op *op, int result,
			 struct error *error)
{
	if (op->held_open)
		wait_for_group(attachment, op, error);
	else
		quarantine(attachment, op, error);
	if (attachment->workload)
		text_replace(&attachment->workload->unreleased, error->message);
	attachment_leave_workload(attachment);
	/* A repair that was asked for meanwhile gets a try of its own. */
	if (op->held_open || !attachment->repair_wanted)
		waiters_resolve(attachment->core, attachment->device, WAIT_RELEASED, result,
				error->message);
}

static void finish_release(struct attachment *attachment, const struct lease_op *op)
{
	struct device *device = attachment->device;
	struct core *core = attachment->core;

	history_log(LOG_INFO, op->lease->was_attached ? "released" : "rolled_back", op->lease,
		    "released%s%s", op->gone ? "; the device no longer exists" : "",
		    attachment->state == ATTACHMENT_ORPHANED
			    ? "; its workload or its attach ended before the daemon started"
			    : "");
	if (attachment->lease->was_attached)
		durations_add(&core->statistics.release,
			      clock_now_usec() - attachment->released_usec);
	attachment_free(attachment);
	inventory_update(core, device, op->scanned ? &op->info : NULL);
	waiters_resolve(core, device, WAIT_RELEASED, 0, NULL);
	workloads_retry(core, true);
}

static bool gid_index_differs(const struct lease *a, const struct lease *b)
{
	return a->rdma.port.has_gid_index != b->rdma.port.has_gid_index ||
	       a->rdma.port.gid_index != b->rdma.port.gid_index;
}

static void finish(const struct op_job *job, int result, struct error *error)
{
	struct attachment *attachment = job->attachment;
	CLEANUP(lease_op_free) struct lease_op *op = TAKE_PTR(attachment->op);
	struct workload *workload = attachment->workload;
	struct lease *before = attachment->lease;
	struct core *core = attachment->core;

	attachment->nsid = op->nsid;
	core->trim_wanted = true;
	if (workload && workload->trial)
		trial_note(workload->trial, op);
	if (workload && job->work == lease_op_check) {
		if (!lease_nodes_equal(before, op->lease))
			workload->health.nodes_changed = workload->file_stale = true;
		if (gid_index_differs(before, op->lease))
			workload->status_stale = true;
	}
	attachment->lease = op->lease;
	/* For the history, since a release forgets the addresses that it frees. */
	op->lease = before;
	if (op->del_failed)
		ipam_gc_request(core);
	if (job->work == lease_op_attach)
		finish_attach(attachment, op, result, error);
	else if (job->work == lease_op_check)
		finish_check(attachment, op, result, error);
	else if (result < 0)
		fail_release(attachment, op, result, error);
	else
		finish_release(attachment, op);
}

static const struct job_type attach_job, release_job;

static int run_ipam(void *data, struct error *error)
{
	const struct op_job *job = data;

	return job->op->ipam_call(job->op, error);
}

static void resume(void *data, int result, struct error *error)
{
	struct op_job *job = data;
	const bool attaching = job->work == lease_op_attach;

	job->attachment->ipam_job = NULL;
	job->op->ipam_call = NULL;
	if (result < 0 && !attaching)
		log_about(LOG_WARNING, job->attachment->title, job->attachment->device->id,
			  "its address is not free yet: %s", error->message);
	if (result < 0 && attaching)
		finish(job, result, error);
	else if (!job_start(job->attachment->core->jobs, attaching ? &attach_job : &release_job,
			    NULL, job))
		finish(job, error_no_memory(error), error);
}

/* Each is a process, in the daemon's cgroup. */
static const struct job_type ipam_job = { sizeof(struct op_job), 16, run_ipam, resume, NULL };

static int run(void *data, struct error *error)
{
	const struct op_job *job = data;
	int r;

	tape_record(job->op->calls);
	r = job->work(job->op, error);
	tape_record(NULL);
	return r;
}

static void resume_if_granted(struct attachment *attachment)
{
	struct error error;
	const int r = address_grant(attachment, &error);

	if (r != -EAGAIN)
		resume(&(struct op_job){ attachment, attachment->op, lease_op_attach }, r, &error);
}

static void done(void *data, int result, struct error *error)
{
	struct op_job *job = data;
	char lane[256];

	if (job->op->grant.state == GRANT_AWAITED) {
		resume_if_granted(job->attachment);
		return;
	}
	if (!job->op->ipam_call) {
		finish(job, result, error);
		return;
	}
	/* ADDs may be waiting for an address that a DEL will free. */
	TEXT_FORMAT(lane, "%s %s", job->work == lease_op_attach ? "ADD" : "DEL",
		    job->op->lease->settings.network);
	job->attachment->ipam_job = job_start(job->attachment->core->jobs, &ipam_job, lane, job);
	if (!job->attachment->ipam_job)
		resume(job, error_no_memory(error), error);
}

/* They mostly wait: for an RCU grace period or a driver. */
static const struct job_type attach_job = { sizeof(struct op_job), 32, run, done, NULL };
static const struct job_type release_job = { sizeof(struct op_job), 32, run, done, NULL };
/* After a restart every lease is checked, and each job has a copy of one. */
static const struct job_type check_job = { sizeof(struct op_job), 8, run, done, NULL };

size_t attachment_jobs_count(const struct core *core)
{
	return jobs_count(core->jobs, &attach_job) + jobs_count(core->jobs, &release_job);
}

/* This bounds the wait for a turn. A call that has begun has its own timeout. */
static void expire_ipam_call(const struct attachment *attachment)
{
	struct error error;

	if (attachment->state == ATTACHMENT_CANCELLING) {
		job_skip(attachment->ipam_job, -ECANCELED, "cancelled");
	} else if (core_is_due(attachment->core, attachment->op->ipam_deadline_usec)) {
		error_set(&error, 0,
			  "the IPAM plugin has not finished earlier calls for the network %s",
			  attachment->lease->settings.network);
		job_skip(attachment->ipam_job, -ETIMEDOUT, error.message);
	}
}

static int prepare(const struct attachment *attachment, struct lease_op *op)
{
	const struct workload *workload = attachment->workload;
	const struct core *core = attachment->core;
	const uint64_t timeout_usec = core->config->attach_timeout_usec;

	*op = LEASE_OP_NONE;
	op->paths = &core->paths;
	op->addresses = &attachment->core->addresses;
	if (attachment->state == ATTACHMENT_ORPHANED)
		op->netns_snapshot = &attachment->core->netns_snapshot;
	op->host_netns_fd = core->host.fd;
	op->packet_sizes = core->config->metrics_packet_sizes;
	op->deadline_usec = attachment->state == ATTACHMENT_RESERVED
				    ? workload->deadline_usec
				    : clock_now_usec() + timeout_usec;
	op->ipam_del_timeout_usec = ipam_gc_del_timeout_usec(core);
	op->may_rebind = attachment->lease->phase != LEASE_QUARANTINED || attachment->repair_wanted;
	op->routes_wanted = attachment->routes_wanted;
	op->take_over = bond_needs_leg(attachment);
	if (attachment->drift.repair_wanted) {
		op->drift = calloc(1, sizeof(*op->drift));
		if (!op->drift)
			return -ENOMEM;
	}
	if (workload && workload->trial && workload->trial->calls &&
	    attachment_status(attachment) != DEVICE_ATTACHED)
		op->calls = json_new_array();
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
static void start(struct attachment *attachment, const struct job_type *type,
		  int (*work)(struct lease_op *op, struct error *error))
{
	CLEANUP(lease_op_free) struct lease_op *op = malloc(sizeof(*op));

	if (!op || prepare(attachment, op) < 0 ||
	    !job_start(attachment->core->jobs, type, NULL,
		       &(struct op_job){ attachment, op, work }))
		return;
	attachment->op = TAKE_PTR(op);
	attachment->repair_wanted = attachment->routes_wanted = false;
	attachment->drift.repair_wanted = false;
	attachment->due_usec = UINT64_MAX;
	attachment_transition(attachment, ON_JOB_STARTED);
}

void attachment_advance(struct device *device)
{
	struct attachment *attachment = device->attachment;

	/* Its addresses may be yet to announce, and an RDMA port follows the carrier. */
	if (attachment && carrier_advance(attachment) && !link_check_covers(attachment))
		attachment_recheck(attachment);
	if (attachment && attachment->address_wait) {
		resume_if_granted(attachment);
		return;
	}
	if (attachment && attachment->ipam_job) {
		expire_ipam_call(attachment);
		return;
	}
	if (!attachment || attachment->op || device->busy)
		return;
	attachment_save_owner(attachment);
	bond_advance(attachment);

	if (attachment->state == ATTACHMENT_RESERVED) {
		if (!device_is_settling(device) && !workload_is_reserved(attachment->workload) &&
		    !conflict_of(attachment))
			start(attachment, &attach_job, lease_op_attach);
	} else if (!attachment_is_leaving(attachment)) {
		if (!device_is_settling(device) &&
		    core_is_due(attachment->core, attachment->due_usec) &&
		    jobs_have_room(attachment->core->jobs, &check_job))
			start(attachment, &check_job, lease_op_check);
	} else if (!attachment_is_stuck(attachment) || attachment->repair_wanted ||
		   core_is_due(attachment->core, attachment->due_usec)) {
		start(attachment, &release_job, lease_op_release);
	}
}
