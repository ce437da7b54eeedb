/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "core/core.h"
#include "sources/control/control.h"
#include "sources/control/control_request.h"

struct device;
struct workload;

/* One request being carried out. A command fills `result`, and may add things to wait for. */
struct control_call {
	struct core *core;
	const struct source_context *context;
	pid_t peer;
	bool may_wait; /* false while too many others do */
	struct control_request request;

	struct json *result;
	int failure; /* the first, of the command or of what it waited for */
	struct error error;

	struct waiter **waiters;
	size_t waiter_count;
	size_t pending;
	uint64_t timeout_usec;
	bool forgiving; /* `complete` is called after a wait that went badly too */
	uint64_t reservation; /* that a precreate waits for */
	/* The command's, after a wait that went well. It may set `failure`, or wait for more. */
	void (*complete)(struct control_call *call);
	void (*done)(void *userdata); /* the server's, after any wait */
	void *userdata;
};

int control_call_wait_workload(struct control_call *call, struct workload *workload,
			       enum wait_condition condition);
int control_call_wait_repair(struct control_call *call, const struct device *device);
/* For a job whose end is its WAIT_ATTACHED. */
int control_call_wait_job(struct control_call *call, const void *subject);
void control_call_clear(struct control_call *call);

/* control_commands.c. It puts its error in the call. */
int control_run_command(struct control_call *call);
