/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/workload.h"
#include "plan/plan.h"

/* Changes the request of a running workload as its labels change, a live policy at a time.
 * The workload's file is stored before any device is touched, and lists an addition only once it is
 * whole. So after a kill, a lease that the request lacks is all there is to undo. */

/* Takes out of the request what no longer matches, and gives up an addition that does not.
 * Returns true, with `adding` set, if a policy's interfaces are to be added now. */
bool live_advance(struct workload *workload);
/* What that policy asks for. -EAGAIN: the workload's labels are not known at the moment. */
int live_match(struct workload *workload, struct plan *ret, struct error *error);
/* Whether the attachment is part of the addition that is under way. */
bool live_is_adding(const struct workload *workload, const struct attachment *attachment);
/* The addition's devices are reserved. After a failure they must not be attached. */
int live_prepare(struct workload *workload, struct error *error);
/* They are all attached, or there are none: the request gets them. */
int live_commit(struct workload *workload, struct error *error);
/* It is about to be idle, after it had or was refused devices. If that may be for its labels, a
 * restart must not go by the ones that it started with. */
void live_note_idle(struct workload *workload);
