/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "model/states.h"
#include "store/lease.h"

/* A lease on the loop, and the states that it goes through. */

enum attachment_state {
	ATTACHMENT_RESERVED, /* nothing has been changed yet */
	ATTACHMENT_ATTACHING,
	ATTACHMENT_ATTACHED,
	ATTACHMENT_LOST, /* attached, but the last check did not find it in its workload */
	ATTACHMENT_CANCELLING, /* to be released once its attach or check has returned */
	ATTACHMENT_RELEASING,
	ATTACHMENT_ORPHANED, /* releasing; its workload ended while the daemon was down */
	ATTACHMENT_HELD_OPEN, /* releasing, once a process has closed the device */
	ATTACHMENT_QUARANTINED, /* its release failed */
	ATTACHMENT_DISOWNED, /* quarantined, but its MAC and addresses are free for others */
	ATTACHMENT_STATE_COUNT,
};

enum attachment_event {
	ON_JOB_STARTED,
	ON_JOB_SUCCEEDED, /* after a release, the attachment is freed instead */
	ON_JOB_FAILED,
	ON_JOB_FAILED_HELD_OPEN,
	ON_JOB_FAILED_DISOWNED,
	ON_RELEASE, /* a reserved one is freed instead */
	ON_RELEASE_DURING_JOB,
	ON_RECOVERED,
	ON_RECOVERED_ORPHANED,
	ON_RECOVERED_QUARANTINED,
	ATTACHMENT_EVENT_COUNT,
};

enum carrier_state {
	/* It cannot be read, is still coming up, or is off by the workload's or the policy's wish.
	 */
	CARRIER_UNKNOWN,
	CARRIER_ON,
	CARRIER_OFF,
};

/* Start from zeroes. */
struct carrier {
	enum carrier_state state;
	bool link_down;
	bool link_carrier;
	uint64_t grace_until_usec; /* it has just been brought up */

	bool off; /* the last known state */
	unsigned unlogged_changes;
	uint64_t log_due_usec;
};

/* core/drift.h. Start from zeroes. */
struct drift_state {
	bool read_wanted;
	bool being_read;
	bool unread; /* the last reading of its PF did not have it */
	bool suspect; /* that reading had wrong settings */
	bool repair_wanted; /* of its next check */
	bool asked; /* an operator waits for the outcome */
	struct hwaddr admin_mac; /* as last read */
	uint64_t repair_due_usec;
	uint64_t repaired_usec;
	unsigned repairs;
	char *problem; /* what is wrong and is not put back yet */
};

enum link_change {
	LINK_CHANGE_DOWN = 1 << 0,
	LINK_CHANGE_NAME = 1 << 1,
	LINK_CHANGE_MAC = 1 << 2,
	LINK_CHANGE_MTU = 1 << 3,
	LINK_CHANGE_ADDRESSES = 1 << 4,
	LINK_CHANGE_ROUTES = 1 << 5,
	LINK_CHANGE_MASTER = 1 << 6,
};

/* core/link_changes.h: its link as last read. Start from zeroes. */
struct link_changes {
	unsigned found; /* enum link_change */
	char name[LINK_NAME_SIZE];
	struct hwaddr mac;
	uint32_t mtu;
	struct strv addresses; /* only with LINK_CHANGE_ADDRESSES */
	bool read_wanted;
	uint64_t due_usec;
};

/* core/bonds.h: what its bond last said of a leg. Start from zeroes. */
struct leg_state {
	bool known;
	bool active;
	uint32_t failures;
};

struct attachment {
	struct core *core;
	struct device *device;
	struct workload *workload; /* NULL: orphaned, held open or quarantined */
	struct lease *lease;
	char *title; /* of its owner, which every plan needs of every attachment */
	enum attachment_state state; /* only attachment_transition() writes it */
	struct lease_op *op; /* under way, on a copy of the lease */
	void *ipam_job; /* for which that has paused */
	struct address_wait *address_wait; /* or this: core/address_grant.h */
	bool checked; /* at least once */
	bool repair_wanted;
	bool routes_wanted; /* its link has been down, which takes them away */
	bool save_wanted; /* its owner has changed */
	uint64_t due_usec; /* of the next check or retry */
	uint64_t backoff_usec;
	int32_t nsid; /* the host's id for its workload's namespace; -1: unknown */
	int ifindex; /* of its link there, as last found; 0: unknown */
	bool link_check_wanted; /* core/link_check.h */
	struct carrier carrier;
	struct drift_state drift;
	struct link_changes changes;
	struct leg_state leg;
	uint64_t failover_logged_usec;
	uint64_t takeover_due_usec;
	uint64_t released_usec; /* when its release began */
	char *problem; /* why it is quarantined, not in its workload, or not released yet */
};

/* An event that means nothing in the present state changes nothing. */
void attachment_transition(struct attachment *attachment, enum attachment_event event);
/* Its state in the words of the status. */
enum device_state attachment_status(const struct attachment *attachment);
/* Whether it is releasing or quarantined. */
bool attachment_is_leaving(const struct attachment *attachment);
/* Whether a release has been tried, and has left the device taken. */
bool attachment_is_stuck(const struct attachment *attachment);
/* Its device has turned up on the host, or has come or gone. */
void attachment_recheck(struct attachment *attachment);
/* As lease_mac(), with what the PF was last seen to have. */
struct hwaddr attachment_mac(const struct attachment *attachment);
