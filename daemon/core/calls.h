/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/core.h"

struct named_policies;
struct plan;

/* Interfaces that a caller asks for by the names of their policies, as through CNI, and later gives
 * back. Each call has a key, which its leases carry. It is an addition like a live policy's: the
 * workload's file lists the key only once the call has all its interfaces, so after a kill a lease
 * without its key is all there is to undo.
 * A pod's calls come before the report with its labels, whose source then takes the workload over.
 * What the labels add, or fail to add, leaves the calls' leases alone. */

/* For the sources. A subject is for a WAIT_ATTACHED, and NULL if there is nothing to wait for. */

/* Repeating it changes nothing. */
int call_add(struct core *core, const struct workload_info *info, const char *key,
	     const struct named_policies *named, const void **ret_subject, struct error *error);
/* An unknown one is no error. With a path, a workload in another namespace is not the one meant. */
int call_remove(struct core *core, const char *id, const char *netns_path, const char *key,
		const void **ret_subject);
/* The workload of that id that calls can be made for, or NULL. */
struct workload *calls_workload(const struct core *core, const char *id);

/* For the core. */

/* Answers those that are done. Returns true, with `call` set, if one is to be planned now. */
bool calls_advance(struct workload *workload);
int calls_match(const struct workload *workload, struct plan *ret, struct error *error);
/* Its interfaces are all attached, or it has none. */
int calls_commit(struct workload *workload, struct error *error);
/* Fails the one that is under way, if any. */
void calls_interrupt(struct workload *workload);
/* Its source says that it is gone, which comes before the calls that take interfaces back. Returns
 * true if it now waits for those, or for its namespace to end, and gives up all else. */
bool calls_outlast_report(struct workload *workload);
/* On recovery: the file may list a call that was taken back while the disk was full. */
void calls_forget_released(struct workload *workload);
/* Before the workload is freed. */
void calls_clear(struct workload *workload);
