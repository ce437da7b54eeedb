/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/workload.h"
#include "model/states.h"

/* The state that a workload is reported in, and the file that carries it over a restart. */

/* Not for an idle one. `reason` gets an empty message if all is well. */
enum workload_state workload_state(const struct workload *workload, struct error *reason);
/* Whether its containers need device nodes. */
bool workload_has_nodes(const struct workload *workload);
/* How many of the devices in that namespace have a damaged lease. */
size_t damaged_leases_in(const struct core *core, uint64_t cookie);

/* A container runs without its edits, or does so no longer. A pod's has no pid. */
int health_add_unedited(struct workload *workload, const char *container, pid_t pid);
void health_remove_unedited(struct workload *workload, const char *container);

/* Stores its file now. After a failure, health_advance() tries again. */
int workload_store(struct workload *workload);
/* At the end of each pass: stores the files that are stale. */
void health_advance(struct core *core);
