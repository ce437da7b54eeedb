/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "attach/netns_snapshot.h"
#include "base/clock.h"
#include "core/core.h"
#include "core/observer.h"
#include "core/statistics.h"
#include "ipam/address_table.h"
#include "config/config.h"
#include "kernel/ns/netns.h"
#include "kernel/scan/scan.h"
#include "model/paths.h"
#include "store/cordons.h"
#include "store/lease.h"

/* All that the daemon knows. The loop's thread owns it. Events change a few fields and call
 * core_schedule(); the reconciler then starts whatever work the state calls for. */

struct core {
	struct loop *loop;
	struct jobs *jobs;
	struct paths paths;
	const struct config *config;
	char *reload_error;
	struct netns host;
	char boot_id[BOOT_ID_SIZE];
	struct cordons cordons;
	uint64_t cordons_due_usec; /* of the next try to store them; 0: they are stored */
	const struct source_type *const *sources; /* ends in NULL */
	uint32_t connected; /* a bit for each of those */
	struct labels source_problems; /* by their names */
	enum rdma_mode rdma_mode; /* read only while a pool has RDMA */
	struct statistics statistics;
	LIST_HEAD(, allocator) allocators;
	const struct source_type *removed_allocator;
	const struct label_source *label_source; /* may be NULL */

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
	uint64_t store_error_logged_usec;
	bool label_keys_stale;
	bool trim_wanted;
	struct link_check *link_check; /* core/link_check.h */
	size_t link_changes_turn; /* core/link_changes.h */
	uint64_t drift_due_usec; /* core/drift.h: of the next reading of PFs */

	struct watch *scan_timer;
	uint64_t scans_started;
	uint64_t scans_done;
	uint64_t scan_awaited; /* its number; also the subject of those who wait for it */
	uint64_t scan_cost_usec;
	bool scan_wanted;
	uint64_t scan_error_logged_usec;
	uint64_t num_vfs_stale_through;

	struct address_spaces *address_spaces; /* core/address_spaces.h; may be NULL */
	uint64_t ipam_gc_due_usec; /* 0: none are known of */
	uint64_t ipam_gc_backoff_usec;
	struct strv ipam_gc_tokens; /* the records that a job has */
	struct netns_snapshot netns_snapshot;

	struct observers observers;
};

/* Doubles a delay, between the bounds, and returns the time when it ends. */
uint64_t backoff_next(uint64_t *backoff_usec, uint64_t min_usec, uint64_t max_usec);
