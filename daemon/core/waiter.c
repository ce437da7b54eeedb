/* SPDX-License-Identifier: Apache-2.0 */
#include "core/waiter.h"

#include <errno.h>

#include "base/array.h"
#include "base/loop.h"
#include "base/text.h"
#include "core/workload.h"

struct waiter {
	struct core *core;
	struct wait wait; /* its subject is the workload if it has one, and NULL once resolved */
	struct watch *timer;
	int result;
	char *message;
};

static void fire(void *userdata)
{
	struct waiter *waiter = userdata;
	CLEANUP(pointer_free) char *message = TAKE_PTR(waiter->message);

	if (waiter->wait.subject) {
		const struct workload *workload = waiter->wait.workload;
		const bool has_cause =
			workload && workload->reason && waiter->wait.condition != WAIT_RELEASED;

		waiter->result = -ETIMEDOUT;
		text_replace(&message,
			     has_cause ? workload->reason
				       : "timed out; the work goes on, see vfplugctl status");
		waiter->wait.subject = NULL;
	}
	waiter->wait.callback(waiter->wait.userdata, waiter->result,
			      message ? message : "out of memory");
}

int core_wait(struct core *core, const struct wait *wait, struct waiter **ret)
{
	CLEANUP(waiter_free) struct waiter *waiter = malloc(sizeof(*waiter));
	int r;

	if (!waiter)
		return -ENOMEM;
	*waiter = (struct waiter){ .core = core, .wait = *wait };
	if (wait->workload)
		waiter->wait.subject = wait->workload;
	r = watch_new_timer(core->loop, fire, waiter, &waiter->timer);
	if (r == 0)
		r = ARRAY_APPEND(core->waiters, core->waiter_count, waiter);
	if (r < 0)
		return r;
	watch_put_first(waiter->timer);
	watch_arm(waiter->timer, waiter->wait.subject ? wait->timeout_usec : 0);
	if (wait->workload)
		waiters_update(wait->workload);
	*ret = TAKE_PTR(waiter);
	return 0;
}

void waiter_free(struct waiter **waiter)
{
	struct waiter *old = TAKE_PTR(*waiter);
	struct core *core;

	if (!old)
		return;
	core = old->core;
	for (size_t i = 0; i < core->waiter_count; i++)
		if (core->waiters[i] == old)
			ARRAY_REMOVE(core->waiters, core->waiter_count, i);
	watch_free(&old->timer);
	free(old->message);
	free(old);
}

void waiters_resolve(struct core *core, const void *subject, enum wait_condition condition,
		     int result, const char *message)
{
	for (size_t i = 0; i < core->waiter_count; i++) {
		struct waiter *waiter = core->waiters[i];

		if (waiter->wait.subject != subject || waiter->wait.condition != condition)
			continue;
		waiter->wait.subject = NULL;
		waiter->result = result;
		text_replace(&waiter->message, message);
		watch_arm(waiter->timer, 0);
	}
}

static void resolve_attach(struct workload *workload, int result, const char *message)
{
	waiters_resolve(workload->core, workload, WAIT_RESERVED, result, message);
	waiters_resolve(workload->core, workload, WAIT_ATTACHED, result, message);
}

void waiters_update(struct workload *workload)
{
	switch (workload->phase) {
	case WORKLOAD_IDLE:
	case WORKLOAD_DETACHED:
	case WORKLOAD_READY:
	case WORKLOAD_PLANNING_MORE:
	case WORKLOAD_ATTACHING_MORE:
		resolve_attach(workload, 0, NULL);
		break;
	case WORKLOAD_RESERVED:
	case WORKLOAD_ATTACHING:
		waiters_resolve(workload->core, workload, WAIT_RESERVED, 0, NULL);
		break;
	case WORKLOAD_FAILED:
		resolve_attach(workload, workload->failure, workload->reason);
		break;
	case WORKLOAD_DETACHING:
	case WORKLOAD_ENDING:
		resolve_attach(workload, -ECANCELED,
			       "the workload ended or was detached meanwhile");
		break;
	case WORKLOAD_ROLLING_BACK:
		/* A plugin that hangs would use up the runtime's patience, and the cause be lost.
		 */
		if (workload_is_pod(workload))
			resolve_attach(workload, workload->failure, workload->reason);
		break;
	default:
		break;
	}
}
