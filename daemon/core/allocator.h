/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <sys/queue.h>

#include "core/source.h"
#include "plan/plan.h"

struct json;
struct owner;
struct unused_slots;

/* An allocator knows of devices that something else, such as the kubelet, has allocated to
 * workloads, and constrains the planner's choice to match. */

/* Every pool's devices, for the planner. They are good until the loop turns. */
struct candidates {
	struct candidate *items;
	struct device **devices;
	struct strv reasons; /* those that no device has */
	size_t count;
};

/* In availability.c. */
int candidates_list(const struct core *core, struct candidates *candidates);
/* Makes one unavailable, for that reason. */
int candidates_withhold(struct candidates *candidates, size_t index, const char *format, ...)
	PRINTF(3, 4);
void candidates_clear(struct candidates *candidates);

/* The caller's, and in the core's list until it is removed. The address of a workload's owner
 * identifies the workload until forget(). */
struct allocator {
	const struct source_type *source; /* that it is part of; it has a path() */
	const char *peer; /* what a workload waits for while it is not ready */

	/* Whether it knows what is allocated to a workload that needs devices. If not, it asks, and
	 * schedules the core for the answer. It must become ready in a bounded time. */
	bool (*ready)(void *userdata, const struct owner *owner);
	/* Before plan_choose(): narrows the plan, and withholds the candidates that are for other
	 * workloads. An error refuses the workload; -ENOSPC until something comes free. */
	int (*constrain)(void *userdata, const struct owner *owner, struct plan *plan,
			 struct candidates *candidates, struct error *error);
	/* For a dry run: withholds as from a workload that has nothing allocated. */
	int (*withhold)(void *userdata, struct candidates *candidates);
	/* Appends what it has allocated to pods that have no device for it. */
	int (*list_unused)(void *userdata, struct unused_slots *unused);
	/* Adds what it has to say to the status. May be NULL. */
	void (*describe)(void *userdata, struct json *status);
	/* The workload is not planning any more, if it ever was. */
	void (*forget)(void *userdata, const struct owner *owner);
	void *userdata;
	LIST_ENTRY(allocator) link;
};

void allocator_add(struct core *core, struct allocator *allocator);
/* If the config has its source on and no other takes its place, workloads get no devices from then
 * on. */
void allocator_remove(struct core *core, struct allocator *allocator);

/* The core's side: each calls all the allocators. */

/* The peer of one that is not ready, or NULL. */
const char *allocators_awaited(const struct core *core, const struct owner *owner);
/* -ESHUTDOWN: one has stopped. */
int allocators_constrain(const struct core *core, const struct owner *owner, struct plan *plan,
			 struct candidates *candidates, struct error *error);
int allocators_withhold(const struct core *core, struct candidates *candidates);
void allocators_forget(const struct core *core, const struct owner *owner);
void allocators_describe(const struct core *core, struct json *status);
