/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "sources/pods/objects.h"

#define ANNOTATOR_WRITES_MAX 4

struct core;
struct watch;

/* Keeps each pod's network-status annotation in step with its interfaces. The caller fills in what
 * is borrowed, and zeroes the rest. */
struct annotator {
	struct api *api;
	const struct core *core;
	struct objects *pods;
	struct watch *timer; /* armed when annotator_advance() has more to do */
	struct status_write {
		struct annotator *annotator;
		struct api_call *call; /* NULL: this one is free */
		char *uid;
	} writes[ANNOTATOR_WRITES_MAX];
	size_t next; /* the pod that the next pass begins with */
	uint64_t logged_usec;
};

/* Only while the pods are current. */
void annotator_advance(struct annotator *annotator);
void annotator_cancel(struct annotator *annotator);
