/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "base/labels.h"
#include "base/strv.h"
#include "model/owner.h"

struct error;

/* workloads/COOKIE.json in the runtime directory: what a workload's leases do not say of it. They
 * do not depend on it, so one that is missing or damaged never holds a device. */

/* In place of a policy: an interface that was taken back, and whose position is free. */
#define REQUEST_GAP "-"

/* What a workload is to have. */
struct request {
	struct labels labels;
	struct labels annotations; /* not stored: they may hold secrets */
	struct strv policies; /* that of each interface, in their order */
	struct strv declined; /* policies that match, of which it has asked for no interface */
	struct strv calls; /* the keys of those that have their interfaces: core/calls.h */
	bool labels_partial; /* they are a lease's, which may lack some */
	bool relabelled; /* live policies have gone by newer labels than these */
	bool bare; /* it has rightly run without devices, so containers may lack their edits */
	bool detached; /* by an operator, so it is to have nothing */
};

/* Why it is degraded, as far as a restart could not tell at once. */
struct health {
	/* The containers that run without their edits. A pod's have a name and no pid. */
	struct process_ref *unedited;
	size_t unedited_count;
	bool nodes_changed; /* since its containers were given them */
	char *interface_problem;
};

struct workload_file {
	struct owner owner;
	struct request request;
	struct health health;
	struct strv tokens; /* of its leases. With any other, the file is older than that lease. */
};

int workload_file_save(const char *runtime_dir, const char *boot_id,
		       const struct workload_file *file, struct error *error);
/* Fills a zeroed file; clear it after a failure too. -ESTALE: it is of another boot. */
int workload_file_load(const char *runtime_dir, const char *boot_id, uint64_t cookie,
		       struct workload_file *file, struct error *error);
/* The cookies of the files, in an array for the caller to free. Removes half-written ones. */
int workload_file_list(const char *runtime_dir, uint64_t **cookies, size_t *count);
void workload_file_remove(const char *runtime_dir, uint64_t cookie);

void request_clear(struct request *request);
void health_clear(struct health *health);
void workload_file_clear(struct workload_file *file);
