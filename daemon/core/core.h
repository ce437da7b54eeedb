/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/labels.h"
#include "core/source.h"
#include "model/hardware.h"

struct error;
struct jobs;
struct strv;

/* What the sources tell the core, and ask of it. Nothing here blocks. */
struct core;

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
	/* The source can still stop it from starting. Otherwise a request that cannot be met is
	 * kept as failed, and tried again. */
	bool refusable;
	bool late; /* it has containers already, so they will lack their environment */
	const char *unsupported; /* why it can never have a device, or NULL */
	const char *cpus; /* of a container that has no process yet; NULL: all */
	const char *receipt; /* what a container shows of its edits, or NULL */
};

/* "This workload exists". Repeating it changes nothing. Returns 1 if it has or is to get devices,
 * 0 if it is none of our business (no policy matches, or it is a host-network pod), or an error to
 * refuse it with. -ENOENT: its namespace is gone. */
int core_workload_add(struct core *core, const struct workload_info *info, struct error *error);
/* "This workload is gone". An unknown one is no error. */
void core_workload_remove(struct core *core, const struct source_type *source, const char *id);
/* Every workload of the source but these is gone. */
void core_workloads_retain(struct core *core, const struct source_type *source,
			   const struct strv *ids);
/* What must answer before its devices can be chosen, in words, or NULL. */
const char *core_workload_awaits(const struct core *core, const struct source_type *source,
				 const char *id);
void core_set_connected(struct core *core, const struct source_type *source, bool connected);

/* For work that the daemon's end should wait for. The reconciler runs after each job. */
struct jobs *core_jobs(struct core *core);
/* Keeps the core's own jobs off a device that is not busy yet, even one that is gone and may come
 * back. Indexes in core/view.h change if it was gone. */
void core_set_device_busy(struct core *core, const char *id, bool busy);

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

struct waiter;

/* Calls back once, never before returning: with 0, with -ETIMEDOUT, or with another error and its
 * message. The waiter stays the caller's, to free then or sooner. */
int core_wait(struct core *core, const struct source_type *source, const char *id,
	      enum wait_condition condition, uint64_t timeout_usec,
	      void (*callback)(void *userdata, int result, const char *message), void *userdata,
	      struct waiter **ret);
void waiter_free(struct waiter **waiter);

#define RECEIPT_SIZE 40

/* What a new container of a pod must be given. */
struct container_edits {
	bool pending; /* it needs the hook: to wait for the attach, or to get its limits */
	uint64_t timeout_usec; /* attachTimeout */
	struct labels environment;
	char *directory; /* to mount read-only at /run/vfplug; it has network-status.json */
	struct device_node *nodes; /* each once; to be readable and writable by every user */
	size_t node_count;
	bool unlimited_memlock;
	/* For the annotation VFPLUG_RECEIPT_ANNOTATION, by which the hook's request shows what the
	 * container was given. Empty: nothing. */
	char receipt[RECEIPT_SIZE];
};

/* Fails with the cause if the pod's attach has failed, and has the attach tried again. */
int core_container_edits(struct core *core, const struct source_type *source, const char *id,
			 const char *container, struct container_edits *ret, struct error *error);
/* A container of that name runs in the pod, and was never briefed. The pod is degraded until a
 * container of that name is. */
void core_container_lacks_edits(struct core *core, const struct source_type *source, const char *id,
				const char *container);
void container_edits_clear(struct container_edits *edits);
