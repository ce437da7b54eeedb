/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/label_source.h"
#include "core/workload.h"
#include "plan/plan.h"

/* Making a workload's request. A match is made when it is admitted and for each try, so a reload
 * leaves a workload that has its devices alone. For live policies, see core/live.h. */

/* Copies a report's labels and annotations into an empty request. */
int request_fill(struct request *request, const struct workload_info *info);
struct subject request_subject(const struct request *request, const struct core *core,
			       const char *namespace);
/* False if no policy is live, or if the workload's labels of the moment are not known. */
bool request_current_labels(const struct workload *workload, struct current_labels *ret);
/* Sets its policies from its subject. Returns what plan_match() does. */
int request_match(struct request *request, const struct config *config,
		  const struct subject *subject, struct plan *ret, struct error *error);
/* Warns of the networks that a pod names and will not get, on a node whose policies give any.
 * `named` is a chained call's, or NULL. */
void request_warn_unserved(const struct workload *workload, const struct labels *annotations,
			   const struct named_policies *named);
/* Leaves the positions of its calls' leases out of the policies that were just set. */
int request_make_room(struct workload *workload);
/* Appends the policies of the interfaces that it has and keeps. */
int request_list_held(const struct workload *workload, struct strv *policies);
/* How many of its leases are not a call's. */
size_t request_count_own(const struct workload *workload);
/* How many interfaces its policies have. */
size_t request_count_wanted(const struct request *request);
bool request_has(const struct request *request, const struct lease *lease);
/* False for a lease that a live policy or a call is yet to add, or is taking back. */
bool request_covers(const struct request *request, const struct lease *lease);
/* How many of its interfaces have no lease. */
size_t request_count_missing(const struct workload *workload);
/* The lowest position that no lease has, nor, for an addition, the request. */
uint32_t request_free_position(const struct workload *workload);
