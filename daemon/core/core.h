/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "core/source.h"
#include "model/oci.h"

struct jobs;
struct strv;
struct trial;

/* What the sources tell the core, and ask of it. Nothing here blocks. */
struct core;
/* A network namespace that has or is to get devices. A pointer is good until the loop turns. */
struct workload;

struct workload_info {
	const struct source_type *source;
	const char *id; /* unique within the source: a sandbox or container id, a name */
	const char *namespace;
	const char *name;
	const char *pod_uid; /* NULL outside Kubernetes */
	const char *netns_path; /* may be NULL, or lead nowhere, if there is a pid */
	pid_t pid; /* 0: unknown */
	const char *bundle; /* of a container, or NULL */
	/* Any number of them, with no key twice. */
	const struct labels *labels;
	const struct labels *annotations;
	bool late; /* it has containers already, so they will lack their environment */
	const char *unsupported; /* why it can never have a device, or NULL */
	const char *cpus; /* of a container that has no process yet; NULL: all */
	const char *receipt; /* what a container shows of its edits, or NULL */
	struct trial *trial; /* with SOURCE_TRIALS */
};

/* admit.c */

/* "This workload exists". Repeating it changes nothing. Gives the report's own workload or the one
 * whose namespace it shares, or NULL if that is to get nothing. An error is for refusing it with.
 * -ENOENT: its namespace is gone. */
int core_workload_add(struct core *core, const struct workload_info *info, struct workload **ret,
		      struct error *error);
/* For core/calls.h: the workload of that id in that namespace, or else a new and idle one.
 * `known` is the one that has the id now, or NULL. */
int core_workload_open(struct core *core, const struct workload_info *info, struct workload *known,
		       struct workload **ret, struct error *error);
/* "This workload is gone". An unknown one is no error. */
void core_workload_remove(struct core *core, const struct source_type *source, const char *id);
/* Every workload of the source but these is gone. */
void core_workloads_retain(struct core *core, const struct source_type *source,
			   const struct strv *ids);

/* workload.c and reconcile.c. The lookups give NULL if there is none. */

/* One that is ending is found only if no other is. */
struct workload *workload_find(const struct core *core, const struct source_type *source,
			       const char *id);
/* These two pass over one that is ending. */
struct workload *workload_at(const struct core *core, const char *netns_path);
struct workload *workload_of_process(const struct core *core, pid_t pid);
bool workload_is_ending(const struct workload *workload);
bool workload_is_pod(const struct workload *workload);
struct trial *workload_trial(const struct workload *workload);
/* Whether it is to get devices, and does not have them yet. Accepts NULL. */
bool workload_is_pending(const struct workload *workload);
/* What must answer before its devices can be chosen, in words, or NULL. Accepts NULL. */
const char *workload_awaits(const struct workload *workload);
/* Releases everything. It is freed on a later turn of the loop. */
void workload_end(struct workload *workload);

/* waiter.c */

/* Has the reconciler run, on a later turn of the loop. */
void core_schedule(struct core *core);
/* Whether the time has come. If not, has the reconciler run when it does. */
bool core_is_due(struct core *core, uint64_t due_usec);
/* Devices that were kept for some workload are not any more: those that lack devices try again. */
void core_devices_freed(struct core *core);

enum wait_condition {
	WAIT_RESERVED, /* its devices and names are chosen */
	WAIT_ATTACHED,
	WAIT_RELEASED,
};

struct wait {
	enum wait_condition condition;
	uint64_t timeout_usec;
	/* Called once, on a later turn: with 0, or with an error such as -ETIMEDOUT and its
	 * message. */
	void (*callback)(void *userdata, int result, const char *message);
	void *userdata;
	/* A workload, or what another call has given. With neither, the condition holds. */
	struct workload *workload;
	const void *subject;
};

/* The waiter stays the caller's, to free in the callback or sooner. */
struct waiter;

int core_wait(struct core *core, const struct wait *wait, struct waiter **ret);
void waiter_free(struct waiter **waiter);

/* reservation.c: devices for a container that has neither a process nor a namespace yet. */

/* Gives a number that names the reservation, or 0 if no policy matches. The id may be NULL. */
int reservation_new(struct core *core, const struct workload_info *info, uint64_t *ret,
		    struct error *error);
/* NULL once a container has started with it, or it has ended. */
struct workload *reservation_find(const struct core *core, uint64_t reservation);
/* The container with that id will not start after all. */
void reservation_cancel(struct core *core, const char *id);

/* container_edits.c and containers.c: the containers in a workload, which may be NULL. */

/* Fails with the cause if the attach has failed, and has it tried again. -EAGAIN: wait for
 * WAIT_RESERVED. `container` may be NULL. */
int container_edits_make(struct workload *workload, const char *container,
			 struct container_edits *ret, struct error *error);
/* A container of that name runs in the pod without its edits. The pod is degraded until one of that
 * name gets them. */
void container_lacks_edits(struct workload *workload, const char *container);
/* The pod that a container's process is in, or NULL if that is to get nothing. Fails for one that
 * was `edited` for an attach that has been given up. */
int container_find_pod(struct core *core, pid_t pid, bool edited, struct workload **ret,
		       struct error *error);
/* The last before a container runs: checks its receipt, which may be NULL, and sets its limits. If
 * that takes a job, it gives a subject whose WAIT_ATTACHED is the outcome. */
int container_start(struct core *core, pid_t pid, const char *receipt, const void **ret_subject,
		    struct error *error);
/* Calls back for each workload that ends with it. An error from that is returned. */
int container_stop(struct core *core, const char *id, const char *bundle,
		   int (*ended)(void *userdata, struct workload *workload), void *userdata);

/* lifecycle.c and event_filter.c */

void core_set_connected(struct core *core, const struct source_type *source, bool connected);
/* What is wrong with it, in words, or "". */
void core_set_source_problem(struct core *core, const struct source_type *source, const char *text);
/* These two say that something may have changed. */
void core_devices_changed(struct core *core);
/* Without `all`, it passes over the workloads that match no policy. */
void core_mounts_changed(struct core *core, bool all);
/* Drains the monitor, and scans if an event bears on a device that is or could be in a pool. */
struct monitor;
void core_read_events(struct core *core, struct monitor *monitor);
/* For work that the daemon's end should wait for. The reconciler runs after each job. */
struct jobs *core_jobs(struct core *core);
/* Keeps the core's own jobs off a device that is not busy yet, even one that is gone and may come
 * back. Indexes in core/view.h change if it was gone. */
void core_set_device_busy(struct core *core, const char *id, bool busy);
