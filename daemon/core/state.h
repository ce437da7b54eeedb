/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "base/clock.h"
#include "core/carrier.h"
#include "core/core.h"
#include "core/statistics.h"
#include "ipam/address_table.h"
#include "kernel/ns/netns.h"
#include "kernel/scan/scan.h"
#include "model/paths.h"
#include "store/cordons.h"
#include "store/lease.h"
#include "store/original_driver.h"

/* All that the daemon knows. The loop's thread owns it. Events change a few fields and call
 * core_schedule(); the reconciler then starts whatever work the state calls for. */

struct device {
	char id[DEVICE_ID_SIZE];
	struct device_info info;
	bool present; /* in the last scan */
	const struct pool *pool; /* by the config; a leased device counts in its lease's */
	/* Set for a share, which has a copy of that HCA's facts. The HCA is never leased. */
	char share_of[DEVICE_ID_SIZE];
	bool past_limit; /* of the number of devices in pools */
	uint64_t stale_through; /* scans up to this one began before our last change to it */
	uint64_t settling_until_usec; /* it is new: its link, or udev's work, may be yet to come */

	struct attachment *attachment; /* its lease */
	struct attachment *next; /* reserved for when that has been released */
	bool busy; /* with a job that is not its attachment's */

	bool pinned; /* it may have counters */
	int counted_ifindex; /* the link that they were put on */

	/* Set while its lease is unreadable. */
	char *lease_error;
	uint64_t lease_error_cookie;
	bool repair_wanted;
	uint64_t lease_error_check_usec;

	/* Of a VF: see core/provision.h. */
	struct original_driver original_driver;
	char *provision_error;
	uint64_t provision_retry_usec;
	uint64_t provision_backoff_usec;
	bool guid_tried;

	/* Of a PF. */
	char *num_vfs_error;
	uint64_t num_vfs_retry_usec;
	bool num_vfs_written; /* and not yet seen to hold */
};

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

enum workload_phase {
	WORKLOAD_IDLE, /* known, and to get nothing */
	WORKLOAD_PLANNING,
	WORKLOAD_ATTACHING,
	WORKLOAD_READY,
	WORKLOAD_ROLLING_BACK,
	WORKLOAD_FAILED, /* until it is tried again */
	WORKLOAD_RELEASING,
};

struct workload {
	struct core *core;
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
	struct claim *claim; /* sources/deviceplugin/slots.h */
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
	char *unreleased; /* a device that its release could not restore */
};

struct core {
	struct loop *loop;
	struct workers *workers;
	struct paths paths;
	const struct config *config;
	char *reload_error;
	struct netns host;
	char boot_id[BOOT_ID_SIZE];
	struct cordons cordons;
	uint64_t cordons_due_usec; /* of the next try to store them; 0: they are stored */
	bool connected[SOURCE_COUNT];
	enum rdma_mode rdma_mode; /* read only while a pool has RDMA */
	struct statistics statistics;
	struct slots *slots; /* sources/deviceplugin/slots.h */

	struct address_table addresses; /* the one part that workers share */
	struct device **devices; /* by id */
	size_t device_count;
	struct workload **workloads; /* oldest first */
	size_t workload_count;
	struct waiter **waiters;
	size_t waiter_count;

	struct watch *reconcile_timer;
	struct watch *devices_timer;
	struct watch *tick_timer;
	uint64_t ticks;
	bool label_keys_stale;
	unsigned check_jobs;
	bool trim_wanted;
	struct link_check *link_check; /* core/link_check.h */
	bool loading_probe;

	struct watch *scan_timer;
	uint64_t scans_started;
	uint64_t scans_done;
	uint64_t scan_cost_usec;
	bool scan_wanted;
	uint64_t scan_error_logged_usec;
	unsigned num_vfs_jobs;
	uint64_t num_vfs_stale_through;
	unsigned provision_jobs;

	bool counters_usable;
	unsigned counter_jobs;
	struct counting *counting; /* counters/bpf_counters.h */

	bool ipam_gc_running;
	uint64_t ipam_gc_due_usec; /* 0: none are known of */
	uint64_t ipam_gc_backoff_usec;

	/* Called at the end of each pass of the reconciler, if set. It changes nothing here. */
	void (*observer)(void *userdata);
	void *observer_data;
};

/* Has the reconciler run, on a later turn of the loop. */
void core_schedule(struct core *core);
/* Whether the time has come. If not, has the reconciler run when it does. */
bool core_is_due(struct core *core, uint64_t due_usec);
/* Doubles a delay, between the bounds, and returns the time when it ends. */
uint64_t backoff_next(uint64_t *backoff_usec, uint64_t min_usec, uint64_t max_usec);
