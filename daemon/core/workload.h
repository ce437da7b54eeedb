/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <limits.h>

#include "core/setbacks.h"
#include "core/state.h"
#include "core/workload_phase.h"
#include "store/workload_file.h"

/* The list of workloads. */

struct workload {
	struct core *core;
	const struct source_type *source;
	struct owner owner;
	struct netns netns; /* held open, except while idle */
	struct process_watch **process_watches; /* core/liveness.h */
	size_t process_watch_count;

	/* What it is to have, and what decides that. */
	struct request request;
	struct trial *trial; /* if set, it decides in place of the policies */
	char *unsupported;
	char *cpus; /* a list of a container's; NULL: unknown */
	uint64_t numa_nodes; /* of a container's CPUs; 0: unknown */
	bool no_device_nodes; /* its engine has given it no device nodes, and cannot any more */

	/* What it has. */
	enum workload_phase phase; /* core/transition.h */
	struct attachment **attachments;
	size_t attachment_count;
	struct health health;
	bool unchecked; /* it was recovered, and a first check of its interfaces is yet to end */
	bool edits_sent; /* a container has been told its devices */
	bool status_stale; /* its network-status.json */
	bool status_unwritten; /* its last update failed */
	bool file_stale; /* core/health.h */
	char *unreleased; /* a device that its release could not restore */

	/* core/live.h */
	char *adding; /* the policy, in the two phases for more */
	struct setbacks setbacks;
	uint64_t labels_revision;
	bool awaits_report; /* it was recovered without devices, and is to be matched anew */

	/* core/calls.h */
	struct call **calls; /* those that are not answered yet, oldest first */
	size_t call_count;
	struct call *call; /* the one whose interfaces the two phases for more are about, or NULL */
	bool unreported; /* it has only what calls asked for, and its labels are yet to be matched
			  */

	/* Its tries. */
	const char *awaited; /* the peer of an allocator that is not ready for it, or NULL */
	bool undecided; /* whether a policy applies could not be checked at the last one */
	unsigned replans;
	uint64_t plan_after; /* a refusal needs a scan later than this one */
	uint64_t begun_usec; /* of the attach */
	uint64_t deadline_usec; /* of the attach, or for the next try */
	uint64_t backoff_usec;
	bool lacks_devices; /* so a device that comes free is a reason to try again */
	bool retry_wanted; /* there has been such a reason since it last tried */
	int failure; /* a negative errno */
	char *reason; /* the last failure, until it is ready */
};

/* An idle one with no owner, in the list. NULL without memory. */
struct workload *workload_new(struct core *core, const struct source_type *source);
/* It must have no attachments and no process watches left. */
void workload_free(struct workload *workload);

/* The workload in that namespace, unless it is ending. */
struct workload *workload_in_netns(const struct core *core, uint64_t cookie);
/* Has failed workloads tried again now: all, or those that lacked devices. They choose before
 * any workload that came later. */
void workloads_retry(struct core *core, bool only_for_lack);

struct netns_path {
	char text[PATH_MAX];
};

/* A path to its namespace, for a plugin; empty if none is left. */
struct netns_path workload_netns_path(const struct workload *workload);

/* Whether it is a container that is yet to start: see core/reservation.c. */
static inline bool workload_is_reserved(const struct workload *workload)
{
	return workload->owner.netns_cookie == 0;
}

static inline bool workload_is_idle(const struct workload *workload)
{
	return workload->phase == WORKLOAD_IDLE || workload->phase == WORKLOAD_DETACHED;
}

static inline bool workload_is_adding(const struct workload *workload)
{
	return workload->phase == WORKLOAD_PLANNING_MORE ||
	       workload->phase == WORKLOAD_ATTACHING_MORE;
}

/* Whether it has what it must have to start. */
static inline bool workload_is_running(const struct workload *workload)
{
	return workload->phase == WORKLOAD_READY || workload_is_adding(workload);
}

static inline bool workload_is_planning(const struct workload *workload)
{
	return workload->phase == WORKLOAD_PLANNING || workload->phase == WORKLOAD_PLANNING_MORE;
}

static inline bool workload_holds_devices(const struct workload *workload)
{
	return workload->phase == WORKLOAD_RESERVED || workload->phase == WORKLOAD_ATTACHING ||
	       workload_is_running(workload);
}

static inline bool workload_is_releasing(const struct workload *workload)
{
	return workload->phase == WORKLOAD_DETACHING || workload->phase == WORKLOAD_ENDING;
}

/* Whether the status and the metrics show it. */
static inline bool workload_is_listed(const struct workload *workload)
{
	return workload_is_releasing(workload) ? workload->attachment_count > 0
					       : !workload_is_idle(workload);
}
