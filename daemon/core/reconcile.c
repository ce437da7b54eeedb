/* SPDX-License-Identifier: Apache-2.0 */
#include "core/reconcile.h"

#include <inttypes.h>

#include "attach/lease_op.h"
#include "base/log.h"
#include "base/text.h"
#include "core/allocate.h"
#include "core/allocator.h"
#include "core/attachment_list.h"
#include "core/conflict.h"
#include "core/container_edits.h"
#include "core/inventory.h"
#include "core/liveness.h"
#include "core/num_vfs.h"
#include "core/provision.h"
#include "core/waiter.h"
#include "core/workload.h"

#define REPLANS_MAX 3
#define RETRY_MIN_USEC USEC_PER_SEC
#define RETRY_MAX_USEC (60 * USEC_PER_SEC)

/* A pod or a named namespace is there whatever we answer, so it is remembered and tried again. */
static bool outlasts_its_request(const struct workload *workload)
{
	return workload->source->flags & SOURCE_RETRIES;
}

static bool is_for_lack(int code)
{
	return code == -ENOSPC || code == -EADDRINUSE;
}

static void enter(struct workload *workload, enum workload_phase phase)
{
	workload->phase = phase;
	if (phase != WORKLOAD_PLANNING) {
		workload->awaited = NULL;
		allocators_forget(workload->core, &workload->owner);
	}
	waiters_update(workload);
	core_schedule(workload->core);
}

static void release_attachments(struct workload *workload)
{
	/* A device that is being released can be reserved already. */
	if (workload->phase == WORKLOAD_ATTACHING || workload->phase == WORKLOAD_READY)
		workloads_retry(workload->core, true);
	for (size_t i = workload->attachment_count; i-- > 0;)
		attachment_release(workload->attachments[i]);
}

void reconcile_fail(struct workload *workload, int code, const char *message, bool replan)
{
	const enum failure_kind kind = workload->phase == WORKLOAD_PLANNING
					       ? failure_kind_of_plan(code)
					       : failure_kind_of_step(code, workload->failed_step);

	workload->failed_step = NULL;
	workload->replan = replan && !workload->edits_sent && workload->replans++ < REPLANS_MAX;
	if (!workload->replan) {
		/* One that waits would say so again whenever a device changes hands. */
		if (!workload->reason || (!text_equal(workload->reason, message) &&
					  !(workload->lacks_devices && workload->failure == code)))
			log_about(LOG_WARNING, owner_title(&workload->owner).text, NULL, "%s",
				  message);
		workload->core->statistics.failures[kind]++;
		workload->failure = code;
		text_replace(&workload->reason, message);
	}
	release_attachments(workload);
	enter(workload, WORKLOAD_ROLLING_BACK);
}

void reconcile_end(struct workload *workload, bool detached)
{
	if (workload_is_ending(workload))
		return;
	workload->stays_known = detached && outlasts_its_request(workload);
	if (workload->phase != WORKLOAD_RELEASING)
		pointer_free(&workload->unreleased);
	release_attachments(workload);
	enter(workload, WORKLOAD_RELEASING);
}

/* Its names and rules are not free until then. */
static bool waits_for_predecessor(const struct workload *workload)
{
	const struct core *core = workload->core;
	const uint64_t cookie = workload->owner.netns_cookie;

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

static void become_idle(struct workload *workload)
{
	pointer_free(&workload->reason);
	enter(workload, WORKLOAD_IDLE);
	if (!outlasts_its_request(workload)) {
		reconcile_end(workload, false);
		return;
	}
	workload->stays_known = false;
	netns_close(&workload->netns);
	labels_clear(&workload->labels);
	labels_clear(&workload->annotations);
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
		else if (outlasts_its_request(earlier) && earlier->attachment_count == 0 &&
			 (earlier->phase == WORKLOAD_FAILED ||
			  earlier->phase == WORKLOAD_ROLLING_BACK))
			reconcile_begin(earlier);
	}
}

static void advance_planning(struct workload *workload)
{
	struct core *core = workload->core;
	const bool overdue = core_is_due(core, workload->deadline_usec);
	struct error error;
	int r;

	workload->retry_wanted = false;
	if (waits_for_predecessor(workload)) {
		if (overdue)
			reconcile_fail(
				workload, -ETIME,
				"the devices that its namespace had before are still being released",
				false);
		return;
	}
	if (!allocate_is_ready(workload) ||
	    (workload->replan && !scan_is_fresh(workload) && !overdue))
		return;
	retry_earlier(workload);
	r = allocate_devices(workload, &error);
	if (r == 0 && workload->lacks_devices)
		pointer_free(&workload->reason);
	workload->lacks_devices = is_for_lack(r);
	/* The event for a device that has just appeared may not have been read yet. */
	if (r == -ENOSPC && !overdue &&
	    (!scan_is_fresh(workload) || num_vfs_is_changing(core) || provision_is_pending(core)))
		return;
	if (r < 0)
		reconcile_fail(workload, r, error.message, false);
	else if (workload->attachment_count == 0)
		become_idle(workload);
	else
		enter(workload, WORKLOAD_ATTACHING);
}

static void plan_again(struct workload *workload)
{
	workload->plan_after = workload->core->scans_started;
	workload->edits_sent = false;
	workload->reported.code = 0;
	enter(workload, WORKLOAD_PLANNING);
	advance_planning(workload);
}

void reconcile_restart_clock(struct workload *workload)
{
	workload->begun_usec = clock_now_usec();
	workload->deadline_usec =
		workload->begun_usec + workload->core->config->attach_timeout_usec;
}

void reconcile_begin(struct workload *workload)
{
	reconcile_restart_clock(workload);
	workload->replans = 0;
	plan_again(workload);
}

static void time_out(struct workload *workload, const struct attachment *pending)
{
	const char *step = pending->op ? pending->op->step_name : NULL;
	struct error error;

	if (workload_is_reserved(workload)) {
		log_about(LOG_INFO, owner_title(&workload->owner).text, NULL,
			  "it has not started within attachTimeout; its devices are free again");
		reconcile_end(workload, false);
		return;
	}
	error_set(&error, 0,
		  "cannot attach %s from pool %s as %s within attachTimeout (%g s): %s%s",
		  pending->device->id, pending->lease->pool, pending->lease->settings.name,
		  (double)workload->core->config->attach_timeout_usec / USEC_PER_SEC,
		  step ? "it timed out in the step " : "it timed out waiting for the device",
		  step ? step : "");
	reconcile_fail(workload, -ETIME, error.message, false);
}

static void advance_attaching(struct workload *workload)
{
	const struct attachment *pending = NULL;
	struct error error;
	int r;

	if (workload->reported.code) {
		reconcile_fail(workload, workload->reported.code,
			       workload->reported.message ?: "out of memory",
			       workload->reported.try_another);
		return;
	}
	for (size_t i = 0; i < workload->attachment_count; i++) {
		const struct attachment *attachment = workload->attachments[i];
		const struct attachment *ahead =
			attachment->state == ATTACHMENT_RESERVED ? conflict_of(attachment) : NULL;

		if (ahead && attachment_is_stuck(ahead)) {
			const bool same = ahead->device == attachment->device;

			error_set(&error, 0, "%s, which %s, is %s: %s", ahead->device->id,
				  same ? "it was waiting for"
				       : "may still have its MAC or address, or its bandwidth",
				  attachment_status(ahead) == DEVICE_QUARANTINED ? "quarantined"
										 : "taken",
				  ahead->problem);
			reconcile_fail(workload, -EIO, error.message, same);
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
	r = network_status_write(workload, &error);
	if (r < 0) {
		reconcile_fail(workload, r, error.message, false);
		return;
	}
	pointer_free(&workload->reason);
	durations_add(&workload->core->statistics.attach, clock_now_usec() - workload->begun_usec);
	enter(workload, WORKLOAD_READY);
}

static void finish_rollback(struct workload *workload)
{
	if (workload->replan) {
		plan_again(workload);
		return;
	}
	enter(workload, WORKLOAD_FAILED);
	if (outlasts_its_request(workload))
		workload->deadline_usec =
			backoff_next(&workload->backoff_usec, RETRY_MIN_USEC, RETRY_MAX_USEC);
	else
		reconcile_end(workload, false);
}

static bool finish_release(struct workload *workload)
{
	waiters_resolve(workload->core, workload, WAIT_RELEASED, workload->unreleased ? -EIO : 0,
			workload->unreleased);
	if (workload->stays_known) {
		/* Its containers still see the file, which now lists nothing. */
		network_status_write(workload, NULL);
		become_idle(workload);
		return true;
	}
	network_status_remove(workload);
	workload_free(workload);
	return false;
}

bool reconcile_workload(struct workload *workload)
{
	if (workload->status_stale)
		network_status_write(workload, NULL);
	workload->status_stale = false;
	switch (workload->phase) {
	case WORKLOAD_PLANNING:
		advance_planning(workload);
		break;
	case WORKLOAD_ATTACHING:
		advance_attaching(workload);
		break;
	case WORKLOAD_ROLLING_BACK:
		if (workload->attachment_count == 0)
			finish_rollback(workload);
		break;
	case WORKLOAD_FAILED:
		if (workload->retry_wanted || core_is_due(workload->core, workload->deadline_usec))
			reconcile_begin(workload);
		break;
	case WORKLOAD_RELEASING:
		return workload->attachment_count > 0 || finish_release(workload);
	case WORKLOAD_IDLE:
	case WORKLOAD_READY:
		break;
	}
	return true;
}
