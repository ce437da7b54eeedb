/* SPDX-License-Identifier: Apache-2.0 */
#include "sources/nri/nri_events.h"

#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/log.h"
#include "core/core.h"
#include "sources/nri/nri.h"
#include "sources/nri/nri_adjust.h"
#include "sources/nri/nri_backlog.h"
#include "sources/nri/nri_pod.h"
#include "sources/nri/nri_rpc.h"

/* Runtimes send one request at a time. Past this many, we answer without waiting. */
#define HELD_MAX 64
/* Every pod on the node waits meanwhile, and a kubelet that hangs would use it up each time. */
#define KUBELET_WAIT_USEC (500 * USEC_PER_MSEC)

struct held_answer {
	struct pod_events *events;
	uint32_t stream_id;
	struct waiter *waiter;
	uint64_t deadline_usec;
	Nri__CreateRequest *create;
};

static void held_answer_free(struct held_answer **held)
{
	if (!*held)
		return;
	waiter_free(&(*held)->waiter);
	rpc_message_free(&(*held)->create);
	pointer_free(held);
}

static void on_reserved(void *userdata, int result, const char *message);

static struct workload *pod_of(const struct pod_events *events, const Nri__CreateRequest *request)
{
	return workload_find(events->core, &nri_source, request->pod->id);
}

static int wait_for_reservation(struct held_answer *held, uint64_t timeout_usec)
{
	const struct wait wait = { WAIT_RESERVED, timeout_usec, on_reserved, held,
				   .workload = pod_of(held->events, held->create) };

	waiter_free(&held->waiter);
	return core_wait(held->events->core, &wait, &held->waiter);
}

/* Answers, unless the pod's devices are being chosen anew and `held` has time to wait for that. */
static bool edit_container(const struct pod_events *events, uint32_t stream_id,
			   const Nri__CreateRequest *request, struct held_answer *held)
{
	CLEANUP(container_edits_clear) struct container_edits edits = { 0 };
	const uint64_t now_usec = clock_now_usec();
	struct error error = { "" };
	const int r = container_edits_make(pod_of(events, request),
					   request->container ? request->container->name : "",
					   &edits, &error);
	const char *awaited;

	if (r == -EAGAIN && held && now_usec < held->deadline_usec &&
	    wait_for_reservation(held, held->deadline_usec - now_usec) == 0)
		return false;
	awaited = workload_awaits(pod_of(events, request));
	if (r == -EAGAIN && awaited)
		error_prepend(&error, "waiting for %s", awaited);
	if (r < 0)
		rpc_refuse(events->rpc, stream_id, RPC_UNKNOWN, error.message);
	else
		nri_adjust_answer(events->rpc, stream_id, events->context, request->container,
				  &edits);
	return true;
}

static void forget(struct pod_events *events, struct held_answer *held)
{
	for (size_t i = events->held_count; i-- > 0;)
		if (events->held[i] == held)
			ARRAY_REMOVE(events->held, events->held_count, i);
	held_answer_free(&held);
}

static void on_reserved(void *userdata, int result, const char *message)
{
	struct held_answer *held = userdata;

	(void)message;
	if (edit_container(held->events, held->stream_id, held->create, result ? NULL : held))
		forget(held->events, held);
}

/* Takes the request, unless its answer cannot wait. A runtime drops a plugin that answers late,
 * hence the half. */
static bool hold(struct pod_events *events, const struct nri_call *call,
		 Nri__CreateRequest **request)
{
	CLEANUP(held_answer_free) struct held_answer *held = calloc(1, sizeof(*held));
	uint64_t timeout_usec = call->timeout_usec / 2;

	if (!held || events->held_count >= HELD_MAX)
		return false;
	if (workload_awaits(pod_of(events, *request)))
		timeout_usec = MIN(timeout_usec / 2, KUBELET_WAIT_USEC);
	held->events = events;
	held->deadline_usec = clock_now_usec() + timeout_usec;
	held->stream_id = call->stream_id;
	held->create = TAKE_PTR(*request);
	if (wait_for_reservation(held, timeout_usec) < 0 ||
	    !ARRAY_ADD(events->held, events->held_count)) {
		*request = TAKE_PTR(held->create);
		return false;
	}
	events->held[events->held_count - 1] = TAKE_PTR(held);
	return true;
}

/* Never answered with an error: containerd 2 would leave the sandbox running, and fail at its next
 * start. Whatever is wrong is still wrong at CreateContainer, and is told there. */
int pod_events_run(struct pod_events *events, const struct nri_call *call, const Nri__Pod *pod)
{
	struct error error = { "" };

	rpc_answer(events->rpc, call->stream_id, NULL);
	if (!pod)
		return 0;
	if (nri_pod_report(events->core, pod, NULL, false, &error) < 0)
		nri_pod_log(pod, LOG_WARNING, &error);
	return backlog_overtake(events->backlog, pod->id);
}

int pod_events_stop(struct pod_events *events, const struct nri_call *call, const Nri__Pod *pod)
{
	if (pod)
		core_workload_remove(events->core, &nri_source, pod->id);
	rpc_answer(events->rpc, call->stream_id, NULL);
	return pod ? backlog_overtake(events->backlog, pod->id) : 0;
}

int pod_events_create(struct pod_events *events, const struct nri_call *call,
		      Nri__CreateRequest **request)
{
	const Nri__Pod *pod = (*request)->pod;
	struct error error = { "" };
	int r = pod ? backlog_overtake(events->backlog, pod->id) : -EBADMSG;

	if (r < 0)
		return r;
	r = nri_pod_report(events->core, pod, (*request)->container,
			   backlog_has_containers(events->backlog, pod->id), &error);
	backlog_report_missing_edits(events->backlog, pod->id);
	if (r == 0) {
		nri_adjust_answer(events->rpc, call->stream_id, events->context, NULL,
				  &(struct container_edits){ 0 });
		return 0;
	}
	if (r < 0) {
		rpc_refuse(events->rpc, call->stream_id, RPC_UNKNOWN, error.message);
		return 0;
	}
	if (!hold(events, call, request))
		edit_container(events, call->stream_id, *request, NULL);
	return 0;
}

void pod_events_clear(struct pod_events *events)
{
	for (size_t i = 0; i < events->held_count; i++)
		held_answer_free(&events->held[i]);
	pointer_free(&events->held);
	events->held_count = 0;
}
