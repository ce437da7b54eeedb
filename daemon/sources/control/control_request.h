/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>

#include "base/labels.h"

struct error;
struct json;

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
	CONTROL_PREVIEW,
	CONTROL_REPORT,
	CONTROL_LOG_LEVEL,
	CONTROL_OTHER, /* another source's, or unknown */
};

/* The texts point into `json`, and are NULL where they were left out. */
struct control_request {
	struct json *json;
	const char *command_name;
	enum control_command command;
	const char *name;
	const char *namespace; /* never NULL */
	const char *netns;
	const char *target; /* also the device to repair */
	bool all;
	const char *level; /* of the log */
	struct labels labels;
	struct labels annotations;
	const char *cpus; /* for explain */
};

/* Fills a zeroed request; clear it after a failure too. */
int control_request_parse(const char *line, size_t length, struct control_request *request,
			  struct error *error);
void control_request_clear(struct control_request *request);

/* For the other sources' commands. A text that is there must not be empty. */
int control_read_text(const struct json *object, const char *key, bool required, const char **ret,
		      struct error *error);
/* Words the result of json_to_labels(). */
int control_labels_error(int code, const char *key, struct error *error);
