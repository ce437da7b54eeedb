/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#include "base/labels.h"

struct error;

/* A request of docs/control.md, parsed and checked. Pure. */

enum control_command {
	CONTROL_STATUS,
	CONTROL_ATTACH,
	CONTROL_DETACH,
	CONTROL_EXPLAIN,
	CONTROL_RELOAD,
	CONTROL_REPAIR,
	CONTROL_CORDON,
	CONTROL_UNCORDON,
	CONTROL_HOOK,
	CONTROL_COMMAND_COUNT,
};

/* The texts point into `json`, and are NULL where they were left out. */
struct control_request {
	struct json *json;
	enum control_command command;
	const char *name;
	const char *namespace; /* never NULL */
	const char *netns;
	const char *target; /* also the device to repair */
	bool all;
	struct labels labels;
	struct labels annotations; /* of a hook: the state's or the spec's */
	const char *cpus; /* for explain */

	/* Of a hook. */
	const char *engine;
	const char *container_id; /* may be NULL with a spec */
	const struct json *spec; /* set for precreate alone */
	const char *bundle;
	const char *labels_error;
	bool poststop;
	pid_t pid;
};

/* Fills a zeroed request; clear it after a failure too. */
int control_request_parse(const char *line, size_t length, struct control_request *request,
			  struct error *error);
void control_request_clear(struct control_request *request);
