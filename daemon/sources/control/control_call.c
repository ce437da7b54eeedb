/* SPDX-License-Identifier: Apache-2.0 */
#include "sources/control/control_call.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/json.h"
#include "core/view.h"

#include "vfplug.h"

/* After attachTimeout, for the rollback, so that an answer leaves the device as it was. */
#define ROLLBACK_USEC (5 * USEC_PER_SEC)
/* A release may have to wait for a plugin, a rebind and udev. */
#define RELEASE_USEC (120 * USEC_PER_SEC)

static void waited(void *userdata, int result, const char *message)
{
	struct control_call *call = userdata;

	if (result < 0 && call->failure == 0)
		call->failure = error_set(&call->error, result, "%s", message);
	if (--call->pending > 0)
		return;
	if ((call->failure == 0 || call->forgiving) && call->complete)
		TAKE_PTR(call->complete)(call);
	if (call->pending == 0)
		call->done(call->userdata);
}

int control_call_wait(struct control_call *call, struct workload *workload, const void *subject,
		      enum wait_condition condition)
{
	struct waiter **slot;
	int r;

	if (!call->may_wait)
		return error_set(&call->error, -EBUSY,
				 "the limit of %u waiting connections is reached; try again",
				 VFPLUG_CONNECTIONS_MAX);
	slot = ARRAY_ADD(call->waiters, call->waiter_count);
	if (!slot)
		return error_no_memory(&call->error);
	call->timeout_usec = condition == WAIT_RELEASED
				     ? RELEASE_USEC
				     : view_config(call->core)->attach_timeout_usec + ROLLBACK_USEC;
	r = core_wait(
		call->core,
		&(struct wait){ condition, call->timeout_usec, waited, call, workload, subject },
		slot);
	if (r < 0)
		return error_errno(&call->error, r, "cannot wait");
	call->pending++;
	return 0;
}

static void on_read(void *userdata, const struct reloader_outcome *outcome)
{
	struct control_call *call = userdata;

	if (outcome->result == 0)
		call->read(call, outcome);
	waited(call, outcome->result, outcome->error->message);
}

int control_call_read_config(struct control_call *call, enum reloader_task task,
			     void (*read)(struct control_call *call,
					  const struct reloader_outcome *outcome))
{
	if (reloader_wait(call->context->reloader, task, on_read, call, &call->reading) < 0)
		return error_no_memory(&call->error);
	call->read = read;
	call->pending++;
	return 0;
}

void control_call_clear(struct control_call *call)
{
	reloader_wait_free(&call->reading);
	for (size_t i = 0; i < call->waiter_count; i++)
		waiter_free(&call->waiters[i]);
	pointer_free(&call->waiters);
	call->waiter_count = call->pending = 0;
	if (call->state)
		call->free_state(TAKE_PTR(call->state));
	control_request_clear(&call->request);
	json_free(&call->result);
}
