/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/carrier.h"
#include "core/device.h"
#include "core/workload.h"

/* The life of a lease on the loop: which job it needs next, and what that job's result means. */

enum attachment_state {
	ATTACHMENT_RESERVED,
	ATTACHMENT_ATTACHING,
	ATTACHMENT_ATTACHED,
	ATTACHMENT_RELEASING,
	ATTACHMENT_QUARANTINED,
};

/* A lease and the work on it. */
struct attachment {
	struct core *core;
	struct device *device;
	struct workload *workload; /* NULL: quarantined, or left over from before a restart */
	struct lease *lease;
	char *title; /* of its owner, which every plan needs of every attachment */
	enum attachment_state state;
	struct lease_op *op; /* running, on a copy of the lease */
	bool release_wanted;
	bool repair_wanted;
	bool identity_cleared; /* quarantined, but its MAC and addresses are free for others */
	bool save_wanted; /* its owner has changed */
	uint64_t due_usec; /* of the next check or retry */
	uint64_t backoff_usec;
	int32_t nsid; /* the host's id for its workload's namespace; -1: unknown */
	int ifindex; /* of its link there, as last found; 0: unknown */
	bool link_check_wanted; /* core/link_check.h */
	struct carrier carrier;
	uint64_t released_usec; /* when its release began */
	char *problem; /* why it is quarantined, not in its workload, or not released yet */
	struct meter *meter; /* counters/bpf_counters.h */
};

/* Takes the lease, also when it fails. It queues behind the device's attachment, if there is one.
 */
struct attachment *attachment_new(struct core *core, struct device *device,
				  struct workload *workload, struct lease **lease);
/* Forgets it, and changes nothing in the kernel or on disk. Accepts NULL. */
void attachment_free(struct attachment *attachment);

/* Takes up a lease that is attached already. */
int attachment_adopt(struct attachment *attachment);
/* Has it released. One that has not begun is freed at once. */
void attachment_release(struct attachment *attachment);
/* Its device has turned up on the host, or has come or gone. */
void attachment_recheck(struct attachment *attachment);
/* Stores a changed owner. While a job has the lease, attachment_advance() does so afterwards. */
void attachment_save_owner(struct attachment *attachment);

/* Starts the job that the device's attachment needs, if any. */
void attachment_advance(struct device *device);
