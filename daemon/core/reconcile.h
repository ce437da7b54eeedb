/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/workload.h"

/* Compares a workload's request with its leases: it releases what is extra, and has what is missing
 * allocated and attached, all of it or none. */

/* An attach is given up this long after attachTimeout. */
#define RECONCILE_GRACE_USEC (500 * USEC_PER_MSEC)

/* Starts an attach, and reserves its devices at once if it can. */
void reconcile_begin(struct workload *workload);
/* The same for one that has had only calls. */
void reconcile_begin_reported(struct workload *workload);
/* A container has started with the devices that were reserved for it. */
void reconcile_place(struct workload *workload);
/* Releases everything. One that its source would bring back stays known, over restarts too. */
void reconcile_detach(struct workload *workload);

/* Returns false once it has ended and has nothing left: the caller then frees it. */
bool reconcile_workload(struct workload *workload);
