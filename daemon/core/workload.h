/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/state.h"
#include "plan/plan.h"

/* The list of workloads, and what their fields add up to. */

/* An idle one with no owner, in the list. NULL without memory. */
struct workload *workload_new(struct core *core);
/* It must have no attachments left. */
void workload_free(struct workload *workload);

/* One that is ending is found only if no other is. */
struct workload *workload_find(const struct core *core, enum source source, const char *id);
/* The workload in that namespace, unless it is ending. */
struct workload *workload_in_netns(const struct core *core, uint64_t cookie);
/* The workload in the namespace at that path, unless it is ending. */
struct workload *workload_at(const struct core *core, const char *netns_path);
struct workload *workload_of_process(const struct core *core, pid_t pid);
bool workload_is_ending(const struct workload *workload);
/* Whether it is a container that is yet to start: see core/reservation.h. */
bool workload_is_reserved(const struct workload *workload);
/* Whether its containers need device nodes. */
bool workload_has_nodes(const struct workload *workload);
/* What the planner knows of it. */
struct subject workload_subject(const struct workload *workload);
/* Whether the status and the metrics show it. */
bool workload_is_listed(const struct workload *workload);

/* The device of a damaged lease in that namespace, the nth of them, or NULL. */
const struct device *workload_damaged_device(const struct core *core, uint64_t cookie, size_t n);

enum workload_state {
	WORKLOAD_STATE_ATTACHING,
	WORKLOAD_STATE_READY,
	WORKLOAD_STATE_DEGRADED,
	WORKLOAD_STATE_FAILED,
	WORKLOAD_STATE_RELEASING,
	WORKLOAD_STATE_COUNT,
};

const char *workload_state_name(enum workload_state state);
/* Not for an idle one. `reason` gets an empty message if all is well. */
enum workload_state workload_state(const struct workload *workload, struct error *reason);
