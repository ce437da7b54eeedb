/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/state.h"

/* A workload's way through its phases:
 *
 *   planning -> attaching -> ready -> releasing
 *       |           |
 *       +-----> rolling back -> failed -> planning, if its source cannot refuse it
 */

/* An attach is given up this long after attachTimeout. */
#define RECONCILE_GRACE_USEC (500 * USEC_PER_MSEC)

/* Starts an attach, and reserves its devices at once if it can. */
void reconcile_begin(struct workload *workload);
/* Gives the attach the whole of attachTimeout from now. */
void reconcile_restart_clock(struct workload *workload);
/* Rolls an attach back. With `replan`, other devices may do, and are tried first. */
void reconcile_fail(struct workload *workload, int code, const char *message, bool replan);
/* Releases everything. A pod or named namespace that is `detached` is then idle, so that its source
 * does not bring it back. The workload is freed on a later turn of the loop. */
void reconcile_end(struct workload *workload, bool detached);

/* Returns false if it has freed the workload. */
bool reconcile_workload(struct workload *workload);
