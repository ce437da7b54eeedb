/* SPDX-License-Identifier: Apache-2.0 */
#include "core/reconcile.h"

#include "attach/lease_op.h"
#include "base/log.h"
#include "base/text.h"
#include "core/allocate.h"
#include "core/allocator.h"
#include "core/attachment_list.h"
#include "core/calls.h"
#include "core/conflict.h"
#include "core/container_edits.h"
#include "core/health.h"
#include "core/inventory.h"
#include "core/live.h"
#include "core/liveness.h"
#include "core/num_vfs.h"
#include "core/pf_mtu.h"
#include "core/provision.h"
#include "core/request.h"
#include "core/transition.h"
#include "core/trial.h"
#include "core/waiter.h"

#define RETRY_MIN_USEC USEC_PER_SEC
#define RETRY_MAX_USEC (60 * USEC_PER_SEC)

static bool retries(const struct workload *workload)
{
	return workload->source->flags & SOURCE_RETRIES;
}

static void release_extra(struct workload *workload)
{
	for (size_t i = workload->attachment_count; i-- > 0;) {
		struct attachment *attachment = workload->attachments[i];

		if (!attachment_is_leaving(attachment) && !live_is_adding(workload, attachment) &&
		    (!(workload_holds_devices(workload) || attachment->lease->call) ||
		     !request_has(&workload->request, attachment->lease)))
			attachment_release(attachment);
	}
}

static void fail(struct workload *workload, int code, const char *message, bool try_another)
{
	workload_fail(workload, code, NULL, message, try_another);
	release_extra(workload);
}

static void release_all(struct workload *workload, enum workload_event event)
{
	if (!workload_is_releasing(workload))
		pointer_free(&workload->unreleased);
	request_clear(&workload->request);
	setbacks_clear(&workload->setbacks);
	workload->unreported = false;
	workload_step(workload, event);
	release_extra(workload);
}

void workload_end(struct workload *workload)
{
	if (workload_is_ending(workload))
		return;
	/* Now, since another workload may have the namespace before this one is freed. */
	workload_file_remove(workload->core->paths.runtime_dir, workload->owner.netns_cookie);
	release_all(workload, WORKLOAD_ON_END);
}

void reconcile_detach(struct workload *workload)
{
	if (!retries(workload) || workload_is_ending(workload)) {
		workload_end(workload);
		return;
	}
	workload->request.detached = true;
	workload_store(workload);
	release_all(workload, WORKLOAD_ON_DETACH);
}

/* Its names and rules are not free until then. */
static bool waits_for_predecessor(const struct workload *workload)
{
	const struct core *core = workload->core;
	const uint64_t cookie = workload->owner.netns_cookie;

	/* Nor is the position of one without a link. */
	for (size_t i = 0; workload->phase == WORKLOAD_PLANNING && i < workload->attachment_count;
	     i++)
		if (!request_has(&workload->request, workload->attachments[i]->lease))
			return true;
	for (size_t i = 0; i < core->device_count; i++) {
		const struct attachment *attachment = core->devices[i]->attachment;

		if (attachment && attachment_status(attachment) == DEVICE_RELEASING &&
		    lease_has_link(attachment->lease) &&
		    attachment->lease->owner.netns_cookie == cookie)
			return true;
	}
	return false;
}

static bool scan_is_fresh(struct workload *workload)
{
	struct core *core = workload->core;

	if (core->scans_started <= workload->plan_after)
		inventory_request_scan(core, true);
	return core->scans_done > workload->plan_after;
}

static void become_idle(struct workload *workload, enum workload_event event)
{
	if (workload->reason || workload->request.relabelled)
		live_note_idle(workload);
	pointer_free(&workload->reason);
	/* Its labels stay, to tell whether a later config would match it. */
	labels_clear(&workload->request.annotations);
	strv_clear(&workload->request.policies);
	workload_step(workload, event);
	if (workload->attachment_count > 0) /* Those of its calls. */
		workload_step(workload, WORKLOAD_ON_RECOVERED);
	else if (retries(workload))
		netns_close(&workload->netns);
	else
		workload_end(workload);
}

static void advance_planning(struct workload *workload);

/* What has come free is offered to those that wait in order of arrival, whichever asks first. */
static void retry_earlier(const struct workload *workload)
{
	for (struct workload **next = workload->core->workloads; *next != workload; next++) {
		struct workload *earlier = *next;

		if (!earlier->retry_wanted)
			continue;
		if (earlier->phase == WORKLOAD_PLANNING)
			advance_planning(earlier);
		else if (retries(earlier) && request_count_own(earlier) == 0 &&
			 (earlier->phase == WORKLOAD_FAILED ||
			  earlier->phase == WORKLOAD_ROLLING_BACK))
			reconcile_begin(earlier);
	}
}

static int match(struct workload *workload, bool overdue, struct plan *ret, struct error *error)
{
	struct subject subject =
		request_subject(&workload->request, workload->core, workload->owner.namespace);
	CLEANUP(strv_clear) struct strv held = { 0 };
	struct current_labels current;
	int r;

	if (workload->trial)
		return trial_plan(workload, ret, error);
	if (workload_is_adding(workload)) {
		r = workload->call ? calls_match(workload, ret, error)
				   : live_match(workload, ret, error);
		return r == -EAGAIN && overdue ? -ETIME : r;
	}
	/* At the first try, its report is at least as new. */
	if (workload->reason && request_current_labels(workload, &current))
		subject.live_labels = current.labels;
	if (request_list_held(workload, &held) < 0)
		return error_no_memory(error);
	subject.held = &held;
	r = request_match(&workload->request, workload->core->config, &subject, ret, error);
	if (r == 0 && workload->attachment_count > 0 && request_make_room(workload) < 0)
		return error_no_memory(error);
	workload->undecided = r == -EACCES;
	if (!workload->undecided || !subject.namespace_labels.expected || overdue)
		return r;
	workload->awaited = "the labels of its namespace";
	return -EAGAIN;
}

/* -EAGAIN: something is to be waited for first. */
static int allocate(struct workload *workload, bool overdue, struct error *error)
{
	CLEANUP(plan_clear) struct plan plan = { 0 };
	struct core *core = workload->core;
	int r = match(workload, overdue, &plan, error);

	/* What matches no policy, or is refused anyway, is never held up. */
	workload->lacks_devices &= r == 0 && plan.count > 0;
	if (r < 0 || plan.count == 0)
		return r;
	if (workload->unsupported)
		return error_set(error, -EOPNOTSUPP, "%s", workload->unsupported);
	workload->awaited = allocators_awaited(core, &workload->owner);
	if (workload->awaited || (workload->replans > 0 && !scan_is_fresh(workload) && !overdue))
		return -EAGAIN;
	retry_earlier(workload);
	r = allocate_devices(workload, &plan, error);
	if (r == 0 && workload->lacks_devices)
		pointer_free(&workload->reason);
	workload->lacks_devices = r == -ENOSPC || r == -EADDRINUSE;
	/* The event for a device that has just appeared may not have been read yet. */
	if (r == -ENOSPC && !overdue &&
	    (!scan_is_fresh(workload) || num_vfs_is_changing(core) || pf_mtu_is_changing(core) ||
	     provision_is_pending(core)))
		return -EAGAIN;
	return r == -EAGAIN ? -EBUSY : r;
}

static int commit_addition(struct workload *workload, struct error *error)
{
	return workload->call ? calls_commit(workload, error) : live_commit(workload, error);
}

static void place_addition(struct workload *workload, bool empty)
{
	struct error error;
	const int r = empty ? commit_addition(workload, &error) : live_prepare(workload, &error);

	if (r < 0)
		fail(workload, r, error.message, false);
	else
		workload_step(workload, empty ? WORKLOAD_ON_NO_MATCH : WORKLOAD_ON_PLACED);
}

static void advance_planning(struct workload *workload)
{
	const size_t count_before = workload->attachment_count;
	const bool overdue = core_is_due(workload->core, workload->deadline_usec);
	struct error error;
	int r = -EAGAIN;

	workload->retry_wanted = false;
	if (!waits_for_predecessor(workload))
		r = allocate(workload, overdue, &error);
	else if (overdue)
		r = error_set(&error, -ETIME,
			      "the devices that its namespace had before are still being released");
	if (r == -EAGAIN)
		return;
	if (r < 0) {
		fail(workload, r, error.message, false);
	} else if (workload_is_adding(workload)) {
		place_addition(workload, workload->attachment_count == count_before);
	} else if (workload->attachment_count == count_before) {
		become_idle(workload, WORKLOAD_ON_NO_MATCH);
	} else {
		workload->file_stale = true;
		workload_step(workload, workload_is_reserved(workload) ? WORKLOAD_ON_RESERVED
								       : WORKLOAD_ON_PLACED);
	}
}

static void plan_again(struct workload *workload, enum workload_event event)
{
	workload->plan_after = workload->core->scans_started;
	workload->edits_sent = false;
	workload_step(workload, event);
	advance_planning(workload);
}

static void restart_clock(struct workload *workload)
{
	workload->begun_usec = clock_now_usec();
	workload->deadline_usec =
		workload->begun_usec + workload->core->config->attach_timeout_usec;
}

void reconcile_begin(struct workload *workload)
{
	restart_clock(workload);
	workload->replans = 0;
	plan_again(workload, WORKLOAD_ON_TRY);
}

void reconcile_begin_reported(struct workload *workload)
{
	restart_clock(workload);
	workload->replans = 0;
	plan_again(workload, WORKLOAD_ON_REPORTED);
}

static void begin_addition(struct workload *workload)
{
	const bool idle = workload->phase == WORKLOAD_IDLE;
	struct error error;
	int r;

	workload->request.relabelled |= !workload->call;
	workload->request.bare |= idle && !workload->unreported;
	workload->owner.late &= !idle;
	restart_clock(workload);
	workload->replans = 0;
	workload->plan_after = workload->core->scans_started;
	workload_step(workload, WORKLOAD_ON_MORE);
	r = workload->netns.fd < 0 && workload->attachment_count == 0 ? liveness_reopen(workload)
								      : 0;
	if (r == -ESRCH)
		workload_end(workload);
	else if (r < 0)
		fail(workload, error_errno(&error, r, "cannot open its namespace"), error.message,
		     false);
}

void reconcile_place(struct workload *workload)
{
	restart_clock(workload);
	workload->file_stale = true;
	workload_step(workload, WORKLOAD_ON_PLACED);
}

static void time_out(struct workload *workload, const struct attachment *pending)
{
	const char *step = pending->op ? pending->op->step_name : NULL;
	struct error error;

	if (workload->phase == WORKLOAD_RESERVED) {
		log_about(LOG_INFO, owner_title(&workload->owner).text, NULL,
			  "it has not started within attachTimeout; its devices are free again");
		workload_end(workload);
		return;
	}
	error_set(&error, 0,
		  "cannot attach %s from pool %s as %s within attachTimeout (%g s): %s%s",
		  pending->device->id, pending->lease->pool, pending->lease->settings.name,
		  (double)workload->core->config->attach_timeout_usec / USEC_PER_SEC,
		  step ? "it timed out in the step " : "it timed out waiting for the device",
		  step ? step : "");
	fail(workload, -ETIME, error.message, false);
}

static bool waits_for_observer(const struct workload *workload)
{
	const struct observer *observer;

	LIST_FOREACH(observer, &workload->core->observers, link)
		for (size_t i = 0; observer->is_preparing && i < workload->attachment_count; i++)
			if (observer->is_preparing(observer->userdata,
						   workload->attachments[i]->lease))
				return !core_is_due(workload->core, workload->deadline_usec);
	return false;
}

static void advance_attaching(struct workload *workload)
{
	const struct attachment *pending = NULL;
	struct error error;
	int r;

	for (size_t i = 0; i < workload->attachment_count; i++) {
		const struct attachment *attachment = workload->attachments[i];
		const struct attachment *ahead =
			attachment->state == ATTACHMENT_RESERVED ? conflict_of(attachment) : NULL;

		if (workload_is_adding(workload) && !live_is_adding(workload, attachment))
			continue;
		if (ahead && attachment_is_stuck(ahead)) {
			const bool same = ahead->device == attachment->device;

			error_set(&error, 0, "%s, which %s, is %s: %s", ahead->device->id,
				  same ? "it was waiting for"
				       : "may still have its MAC or address, or its bandwidth",
				  attachment_status(ahead) == DEVICE_QUARANTINED ? "quarantined"
										 : "taken",
				  ahead->problem);
			fail(workload, -EIO, error.message, same);
			return;
		}
		if (attachment_status(attachment) != DEVICE_ATTACHED)
			pending = attachment;
	}
	if (pending) {
		/* A plugin that is killed at the deadline gets to give its own message. */
		if (core_is_due(workload->core, workload->deadline_usec + RECONCILE_GRACE_USEC))
			time_out(workload, pending);
		return;
	}
	if (waits_for_observer(workload))
		return;
	r = workload_is_adding(workload) ? commit_addition(workload, &error)
					 : network_status_write(workload, &error);
	if (r < 0) {
		fail(workload, r, error.message, false);
		return;
	}
	pointer_free(&workload->reason);
	durations_add(&workload->core->statistics.attach, clock_now_usec() - workload->begun_usec);
	workload_step(workload, WORKLOAD_ON_ATTACHED);
}

static void finish_rollback(struct workload *workload)
{
	workload_step(workload, WORKLOAD_ON_RELEASED);
	if (retries(workload))
		workload->deadline_usec =
			backoff_next(&workload->backoff_usec, RETRY_MIN_USEC, RETRY_MAX_USEC);
	else
		workload_end(workload);
}

static bool finish_release(struct workload *workload)
{
	waiters_resolve(workload->core, workload, WAIT_RELEASED, workload->unreleased ? -EIO : 0,
			workload->unreleased);
	if (workload_is_ending(workload)) {
		network_status_remove(workload);
		return false;
	}
	/* Its containers still see the file, which now lists nothing. */
	network_status_update(workload);
	become_idle(workload, WORKLOAD_ON_RELEASED);
	return true;
}

bool reconcile_workload(struct workload *workload)
{
	const bool more = calls_advance(workload) || live_advance(workload);

	if (workload->status_stale)
		network_status_update(workload);
	workload->status_stale = false;
	release_extra(workload);
	if (more)
		begin_addition(workload);

	switch (workload->phase) {
	case WORKLOAD_IDLE:
		if (workload->unreported && !retries(workload) && workload->call_count == 0)
			workload_end(workload);
		break;
	case WORKLOAD_READY:
		if (workload->attachment_count == 0 && workload->call_count == 0 &&
		    workload->setbacks.count == 0 && request_count_missing(workload) == 0)
			become_idle(workload, WORKLOAD_ON_RELEASED);
		break;
	case WORKLOAD_PLANNING:
	case WORKLOAD_PLANNING_MORE:
		advance_planning(workload);
		break;
	case WORKLOAD_RESERVED:
	case WORKLOAD_ATTACHING:
	case WORKLOAD_ATTACHING_MORE:
		advance_attaching(workload);
		break;
	case WORKLOAD_REPLANNING:
		if (request_count_own(workload) == 0)
			plan_again(workload, WORKLOAD_ON_RELEASED);
		break;
	case WORKLOAD_ROLLING_BACK:
		if (request_count_own(workload) == 0)
			finish_rollback(workload);
		break;
	case WORKLOAD_FAILED:
		if (workload->retry_wanted || core_is_due(workload->core, workload->deadline_usec))
			reconcile_begin(workload);
		break;
	case WORKLOAD_DETACHING:
	case WORKLOAD_ENDING:
		return workload->attachment_count > 0 || finish_release(workload);
	default:
		break;
	}
	return true;
}
