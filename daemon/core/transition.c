/* SPDX-License-Identifier: Apache-2.0 */
#include "core/transition.h"

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "core/allocator.h"
#include "core/call.h"
#include "core/waiter.h"

#define REPLANS_MAX 3

void workload_step(struct workload *workload, enum workload_event event)
{
	const bool held_devices = workload_holds_devices(workload);

	workload->phase = workload_phase_after(workload->phase, event);
	/* A device that is being released can be reserved already. */
	if (held_devices && !workload_holds_devices(workload))
		workloads_retry(workload->core, true);
	if (!workload_is_planning(workload)) {
		workload->awaited = NULL;
		allocators_forget(workload->core, &workload->owner);
	}
	waiters_update(workload);
	core_schedule(workload->core);
}

/* What it had before is left alone. */
static void fail_addition(struct workload *workload, const char *message)
{
	struct error error;

	error_set(&error, 0, "cannot add the interfaces of policy \"%s\": %s", workload->adding,
		  message);
	setbacks_note(&workload->setbacks, owner_title(&workload->owner).text, workload->adding,
		      error.message, workload->lacks_devices);
	workload->lacks_devices = false;
	workload_step(workload, WORKLOAD_ON_FAILURE);
}

/* calls_advance() tells the caller, or tries again. */
static void fail_call(struct workload *workload, int code, const char *message, bool try_another)
{
	struct call *call = workload->call;

	log_about(LOG_WARNING, owner_title(&workload->owner).text, NULL, "%s", message);
	call->failure = error_set(&call->error, code, "%s", message);
	call->try_another = try_another;
	workload->lacks_devices = false;
	workload_step(workload, WORKLOAD_ON_FAILURE);
}

void workload_fail(struct workload *workload, int code, const char *step, const char *message,
		   bool try_another)
{
	const enum failure_kind kind = workload_is_planning(workload)
					       ? failure_kind_of_plan(code)
					       : failure_kind_of_step(code, step);

	/* Another of its devices was first. */
	if (workload_phase_after(workload->phase, WORKLOAD_ON_FAILURE) == workload->phase)
		return;
	if (workload_is_adding(workload)) {
		workload->core->statistics.failures[kind]++;
		if (workload->call)
			fail_call(workload, code, message, try_another);
		else
			fail_addition(workload, message);
		return;
	}
	if (try_another && !workload->edits_sent && workload->replans++ < REPLANS_MAX) {
		workload_step(workload, WORKLOAD_ON_BAD_DEVICE);
		return;
	}
	/* One that waits would say so again whenever a device changes hands. */
	if (!workload->reason || (!text_equal(workload->reason, message) &&
				  !(workload->lacks_devices && workload->failure == code)))
		log_about(LOG_WARNING, owner_title(&workload->owner).text, NULL, "%s", message);
	if (!workload->trial)
		workload->core->statistics.failures[kind]++;
	workload->failure = code;
	text_replace(&workload->reason, message);
	workload_step(workload, WORKLOAD_ON_FAILURE);
}
