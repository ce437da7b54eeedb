/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <limits.h>

#include "core/state.h"
#include "model/states.h"
#include "plan/plan.h"

/* The list of workloads, and what their fields add up to. */

enum workload_phase {
	WORKLOAD_IDLE, /* known, and to get nothing */
	WORKLOAD_PLANNING,
	WORKLOAD_ATTACHING,
	WORKLOAD_READY,
	WORKLOAD_ROLLING_BACK,
	WORKLOAD_FAILED, /* until it is tried again */
	WORKLOAD_RELEASING,
};

struct attach_failure {
	int code; /* a negative errno; 0: there is none */
	bool try_another;
	char *message;
};

struct netns_path {
	char text[PATH_MAX];
};

struct workload {
	struct core *core;
	const struct source_type *source;
	struct owner owner;
	struct netns netns; /* held open, except while idle */
	struct labels labels;
	struct labels annotations;
	char *unsupported;
	uint64_t numa_nodes; /* of a container's CPUs; 0: unknown */
	bool no_device_nodes; /* its engine has given it no device nodes, and cannot any more */
	struct strv missing_edits; /* the containers that run without what they should have been
				      given */
	bool nodes_changed; /* since its containers were given them */
	const char *awaited; /* the peer of an allocator that is not ready for it, or NULL */
	struct process_watch **process_watches;
	size_t process_watch_count;

	enum workload_phase phase;
	struct attachment **attachments;
	size_t attachment_count;
	bool stays_known; /* it becomes idle after this release */
	bool edits_sent; /* a container has been told its devices */
	bool replan; /* this rollback is for another choice of devices, and no failure */
	unsigned replans;
	uint64_t plan_after; /* a refusal needs a scan later than this one */
	uint64_t begun_usec; /* of the attach */
	uint64_t deadline_usec; /* of the attach, or for the next try */
	uint64_t backoff_usec;
	bool lacks_devices; /* so a device that comes free is a reason to try again */
	bool retry_wanted; /* there has been such a reason since it last tried */
	int failure; /* a negative errno */
	const char *failed_step; /* of the attach that is failing, or NULL */
	char *reason; /* the last failure, until it is ready */
	bool status_stale; /* its network-status.json */
	struct attach_failure reported; /* and not yet acted on */
	char *unreleased; /* a device that its release could not restore */
};

/* An idle one with no owner, in the list. NULL without memory. */
struct workload *workload_new(struct core *core, const struct source_type *source);
/* It must have no attachments left. */
void workload_free(struct workload *workload);

/* One that is ending is found only if no other is. */
struct workload *workload_find(const struct core *core, const struct source_type *source,
			       const char *id);
/* The workload in that namespace, unless it is ending. */
struct workload *workload_in_netns(const struct core *core, uint64_t cookie);
/* The workload in the namespace at that path, unless it is ending. */
struct workload *workload_at(const struct core *core, const char *netns_path);
struct workload *workload_of_process(const struct core *core, pid_t pid);
/* A path to its namespace, for a plugin; empty if none is left. */
struct netns_path workload_netns_path(const struct workload *workload);
/* An attach of one of its devices has failed in that step. The reconciler rolls the others back. */
void workload_report_failure(struct workload *workload, int code, const char *step,
			     const char *message, bool try_another);
/* Has failed workloads tried again now: all, or those that lacked devices. They choose before
 * any workload that came later. */
void workloads_retry(struct core *core, bool only_for_lack);
bool workload_is_pod(const struct workload *workload);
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

/* Not for an idle one. `reason` gets an empty message if all is well. */
enum workload_state workload_state(const struct workload *workload, struct error *reason);
