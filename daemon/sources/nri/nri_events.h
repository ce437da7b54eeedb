/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "nri_api.pb-c.h"

struct backlog;
struct core;
struct source_context;
struct rpc;

/* Pod and container events. A pod's is answered at once, and a container's when the core has
 * reserved the pod's devices. An error here ends the connection. */
struct pod_events {
	struct core *core;
	struct rpc *rpc;
	struct backlog *backlog;
	const struct source_context *context;
	struct held_answer **held;
	size_t held_count;
};

/* A request of the runtime's, and how long it waits for the answer. */
struct nri_call {
	uint32_t stream_id;
	uint64_t timeout_usec;
};

int pod_events_run(struct pod_events *events, const struct nri_call *call, const Nri__Pod *pod);
int pod_events_stop(struct pod_events *events, const struct nri_call *call, const Nri__Pod *pod);
/* May take the request. */
int pod_events_create(struct pod_events *events, const struct nri_call *call,
		      Nri__CreateRequest **request);

/* Forgets the answers that are owed. Their pods stay: the runtime starts them without us. */
void pod_events_clear(struct pod_events *events);
