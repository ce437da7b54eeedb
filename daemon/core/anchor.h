/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <limits.h>

#include "core/state.h"

/* What keeps a workload alive: its namespace's path, and the processes that are its members. The
 * workload ends when the path goes, or the last member. */

struct anchor_path {
	char text[PATH_MAX];
};

/* A path to the namespace, for a plugin; empty if none is left. */
struct anchor_path anchor_path(const struct workload *workload);

/* -ESRCH: the process has ended. */
int anchor_add_member(struct workload *workload, const char *id, pid_t pid, const char *bundle);
/* Stores them now, rather than at the reconciler's next pass. */
void anchor_save_members(const struct workload *workload);
bool anchor_has_member(const struct owner *owner, const char *id);
/* For a poststop. Ids are unique only within one runtime root, so a member that still runs is not
 * the one meant if it is from another bundle, or if the id is `ambiguous` or ever was.
 * Returns whether it was a member. */
bool anchor_stop_member(struct workload *workload, const char *id, const char *bundle,
			bool ambiguous);

/* After a restart: watches the members that still run, and opens the namespace. -ESRCH: the
 * workload has ended. */
int anchor_resume(struct workload *workload);
void anchor_clear(struct workload *workload);

/* Ends the workloads whose path no longer leads to their namespace. */
void anchors_check(struct core *core);
