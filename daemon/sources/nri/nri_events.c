/* SPDX-License-Identifier: Apache-2.0 */
#include "sources/nri/nri_events.h"

#include <string.h>

#include "base/array.h"
#include "base/error.h"
#include "core/core.h"
#include "sources/nri/nri_adjust.h"
#include "sources/nri/nri_backlog.h"
#include "sources/nri/nri_pod.h"
#include "sources/nri/nri_rpc.h"

/* Runtimes send one request at a time. Past this many, we answer without waiting. */
#define HELD_MAX 64

struct held_answer {
	struct pod_events *events;
	uint32_t stream_id;
	char *pod_id;
	struct waiter *waiter;
	Nri__CreateRequest *create; /* NULL for RunPodSandbox */
};

static void held_answer_free(struct held_answer **held)
{
	if (!*held)
		return;
	waiter_free(&(*held)->waiter);
	rpc_message_free(&(*held)->create);
	free((*held)->pod_id);
	pointer_free(held);
}

static void brief_container(const struct pod_events *events, uint32_t stream_id,
			    const Nri__CreateRequest *request)
{
	CLEANUP(briefing_clear) struct briefing briefing = { 0 };
	struct error error = { "" };

	if (core_brief(events->core, SOURCE_NRI, request->pod->id,
		       request->container ? request->container->name : "", &briefing, &error) < 0)
		rpc_refuse(events->rpc, stream_id, RPC_UNKNOWN, error.message);
	else
		nri_adjust_answer(events->rpc, stream_id, events->options, request->container,
				  &briefing);
}

static void on_reserved(void *userdata, int result, const char *message)
{
	CLEANUP(held_answer_free) struct held_answer *held = userdata;
	struct pod_events *events = held->events;

	for (size_t i = 0; i < events->held_count; i++)
		if (events->held[i] == held) {
			ARRAY_REMOVE(events->held, events->held_count, i);
			break;
		}
	if (held->create) {
		brief_container(events, held->stream_id, held->create);
	} else if (result == 0 || result == -ETIMEDOUT) {
		/* Should the reservation fail later, CreateContainer tells of it. */
		rpc_answer(events->rpc, held->stream_id, NULL);
	} else {
		rpc_refuse(events->rpc, held->stream_id, RPC_UNKNOWN,
			   message ? message : "cannot reserve the pod's devices");
		core_workload_gone(events->core, SOURCE_NRI, held->pod_id);
	}
}

/* NULL if the answer cannot wait. A runtime drops a plugin that answers late, hence the half. */
static struct held_answer *hold(struct pod_events *events, const struct nri_call *call,
				const char *pod_id)
{
	CLEANUP(held_answer_free) struct held_answer *held = calloc(1, sizeof(*held));
	struct held_answer **slot;

	if (!held || events->held_count >= HELD_MAX)
		return NULL;
	held->events = events;
	held->stream_id = call->stream_id;
	held->pod_id = strdup(pod_id);
	if (!held->pod_id ||
	    core_wait(events->core, SOURCE_NRI, pod_id, MILESTONE_RESERVED, call->timeout_usec / 2,
		      on_reserved, held, &held->waiter) < 0)
		return NULL;
	slot = ARRAY_ADD(events->held, events->held_count);
	if (!slot)
		return NULL;
	*slot = TAKE_PTR(held);
	return *slot;
}

int pod_events_run(struct pod_events *events, const struct nri_call *call, const Nri__Pod *pod)
{
	struct error error = { "" };
	int r = pod ? backlog_overtake(events->backlog, pod->id) : -EBADMSG;

	if (r < 0)
		return r;
	r = nri_pod_report(events->core, pod, POD_STARTING, &error);
	if (r < 0)
		rpc_refuse(events->rpc, call->stream_id, RPC_UNKNOWN, error.message);
	else if (r == 0 || !hold(events, call, pod->id))
		rpc_answer(events->rpc, call->stream_id, NULL);
	return 0;
}

int pod_events_stop(struct pod_events *events, const struct nri_call *call, const Nri__Pod *pod)
{
	if (pod)
		core_workload_gone(events->core, SOURCE_NRI, pod->id);
	rpc_answer(events->rpc, call->stream_id, NULL);
	return pod ? backlog_overtake(events->backlog, pod->id) : 0;
}

int pod_events_create(struct pod_events *events, const struct nri_call *call,
		      Nri__CreateRequest **request)
{
	const Nri__Pod *pod = (*request)->pod;
	struct error error = { "" };
	struct held_answer *held;
	bool running;
	int r = pod ? backlog_overtake(events->backlog, pod->id) : -EBADMSG;

	if (r < 0)
		return r;
	running = backlog_has_containers(events->backlog, pod->id);
	r = nri_pod_report(events->core, pod, running ? POD_RUNNING : POD_STARTED, &error);
	backlog_report_bare(events->backlog, pod->id);
	if (r == 0) {
		nri_adjust_answer(events->rpc, call->stream_id, events->options, NULL,
				  &(struct briefing){ 0 });
		return 0;
	}
	if (r < 0) {
		rpc_refuse(events->rpc, call->stream_id, RPC_UNKNOWN, error.message);
		return 0;
	}
	held = hold(events, call, pod->id);
	if (held)
		held->create = TAKE_PTR(*request);
	else
		brief_container(events, call->stream_id, *request);
	return 0;
}

void pod_events_clear(struct pod_events *events)
{
	for (size_t i = 0; i < events->held_count; i++)
		held_answer_free(&events->held[i]);
	pointer_free(&events->held);
	events->held_count = 0;
}
