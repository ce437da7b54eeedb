/* SPDX-License-Identifier: Apache-2.0 */
#include "core/waiter.h"

#include <errno.h>

#include "base/array.h"
#include "base/loop.h"
#include "base/text.h"
#include "core/workload.h"

struct waiter {
	struct core *core;
	const void *subject; /* NULL once resolved */
	const struct workload *workload; /* the subject, if it is one */
	enum wait_condition condition;
	struct watch *timer;
	void (*callback)(void *userdata, int result, const char *message);
	void *userdata;
	int result;
	char *message;
};

static void fire(void *userdata)
{
	struct waiter *waiter = userdata;
	CLEANUP(pointer_free) char *message = TAKE_PTR(waiter->message);

	if (waiter->subject) {
		const struct workload *workload = waiter->workload;
		const bool has_cause =
			workload && workload->reason && waiter->condition != WAIT_RELEASED;

		waiter->result = -ETIMEDOUT;
		text_replace(&message,
			     has_cause ? workload->reason
				       : "timed out; the work goes on, see vfplugctl status");
		waiter->subject = NULL;
	}
	waiter->callback(waiter->userdata, waiter->result, message ? message : "out of memory");
}

int waiter_new(struct core *core, const void *subject, enum wait_condition condition,
	       uint64_t timeout_usec,
	       void (*callback)(void *userdata, int result, const char *message), void *userdata,
	       struct waiter **ret)
{
	CLEANUP(waiter_free) struct waiter *waiter = malloc(sizeof(*waiter));
	int r;

	if (!waiter)
		return -ENOMEM;
	*waiter = (struct waiter){
		.core = core,
		.subject = subject,
		.condition = condition,
		.callback = callback,
		.userdata = userdata,
	};
	r = watch_new_timer(core->loop, fire, waiter, &waiter->timer);
	if (r < 0)
		return r;
	if (!ARRAY_ADD(core->waiters, core->waiter_count))
		return -ENOMEM;
	core->waiters[core->waiter_count - 1] = waiter;
	watch_put_first(waiter->timer);
	watch_arm(waiter->timer, subject ? timeout_usec : 0);
	*ret = TAKE_PTR(waiter);
	return 0;
}

int waiter_new_for_workload(struct workload *workload, enum wait_condition condition,
			    uint64_t timeout_usec,
			    void (*callback)(void *userdata, int result, const char *message),
			    void *userdata, struct waiter **ret)
{
	const int r = waiter_new(workload->core, workload, condition, timeout_usec, callback,
				 userdata, ret);

	if (r < 0)
		return r;
	(*ret)->workload = workload;
	waiters_update(workload);
	return 0;
}

int core_wait(struct core *core, const struct source_type *source, const char *id,
	      enum wait_condition condition, uint64_t timeout_usec,
	      void (*callback)(void *userdata, int result, const char *message), void *userdata,
	      struct waiter **ret)
{
	struct workload *workload = workload_find(core, source, id);

	if (!workload)
		return waiter_new(core, NULL, condition, timeout_usec, callback, userdata, ret);
	return waiter_new_for_workload(workload, condition, timeout_usec, callback, userdata, ret);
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

		if (waiter->subject != subject || waiter->condition != condition)
			continue;
		waiter->subject = NULL;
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
	case WORKLOAD_READY:
		resolve_attach(workload, 0, NULL);
		break;
	case WORKLOAD_ATTACHING:
		waiters_resolve(workload->core, workload, WAIT_RESERVED, 0, NULL);
		break;
	case WORKLOAD_FAILED:
		resolve_attach(workload, workload->failure, workload->reason);
		break;
	case WORKLOAD_RELEASING:
		resolve_attach(workload, -ECANCELED,
			       "the workload ended or was detached meanwhile");
		break;
	case WORKLOAD_ROLLING_BACK:
		/* A plugin that hangs would use up the runtime's patience, and the cause be lost.
		 */
		if (workload_is_pod(workload) && !workload->replan)
			resolve_attach(workload, workload->failure, workload->reason);
		break;
	case WORKLOAD_PLANNING:
		break;
	}
}
