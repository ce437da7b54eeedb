/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/state.h"

/* What keeps a workload alive: its namespace's path, and the processes of its containers. The
 * workload ends when the path goes, or the last process. */

/* -ESRCH: the process has ended. */
int liveness_add_process(struct workload *workload, const char *id, pid_t pid, const char *bundle);
/* Stores them now, rather than at the reconciler's next pass. */
void liveness_save_processes(const struct workload *workload);
bool liveness_has_process(const struct owner *owner, const char *id);
/* For a poststop. Ids are unique only within one runtime root, so a process that still runs is not
 * the one meant if it is from another bundle, or if the id is `ambiguous` or ever was.
 * Returns whether it was one of the workload's. */
bool liveness_stop_process(struct workload *workload, const char *id, const char *bundle,
			   bool ambiguous);

/* After a restart: watches the processes that still run, and opens the namespace. -ESRCH: the
 * workload has ended. */
int liveness_resume(struct workload *workload);
/* Opens the namespace of one that has been idle. -ESRCH: the workload has ended. */
int liveness_reopen(struct workload *workload);
void liveness_clear(struct workload *workload);

/* Ends the workloads whose path no longer leads to their namespace. */
void liveness_check(struct core *core, bool with_idle);
