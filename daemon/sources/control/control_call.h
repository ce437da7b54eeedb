/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "config/reloader.h"
#include "core/core.h"
#include "sources/control/control_request.h"

/* One request being carried out. A command fills `result`, and may add things to wait for. */
struct control_call {
	struct core *core;
	const struct source_context *context;
	pid_t peer;
	bool may_wait; /* false while too many others do */
	struct control_request request;

	struct json *result;
	struct json *list; /* in the result, of what the command has acted on */
	int failure; /* the first, of the command or of what it waited for */
	struct error error;

	struct waiter **waiters;
	size_t waiter_count;
	struct reloader_wait *reading;
	void (*read)(struct control_call *call, const struct reloader_outcome *outcome);
	size_t pending;
	uint64_t timeout_usec; /* 0: the client is not told of the wait */
	uint64_t begun_usec; /* of a repair */
	bool forgiving; /* `complete` is called after a wait that went badly too */
	void *state; /* the command's own */
	void (*free_state)(void *state);
	/* The command's, after a wait that went well. It may set `failure`, or wait for more. */
	void (*complete)(struct control_call *call);
	void (*done)(void *userdata); /* the server's, after any wait */
	void *userdata;
};

/* For a workload, or for a subject that the core has given. */
int control_call_wait(struct control_call *call, struct workload *workload, const void *subject,
		      enum wait_condition condition);
/* For the config's files. `read` follows a task that went well, and may set `failure`. One task
 * serves any number of calls, so the limit on those that wait does not apply. */
int control_call_read_config(struct control_call *call, enum reloader_task task,
			     void (*read)(struct control_call *call,
					  const struct reloader_outcome *outcome));
void control_call_clear(struct control_call *call);

/* control_commands.c. It puts its error in the call. */
int control_run_command(struct control_call *call);
