/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/state.h"

/* Waiting for a workload or a device to reach a milestone. */

/* As core_wait(). A NULL subject has reached every milestone. */
int waiter_new(struct core *core, const void *subject, enum wait_condition condition,
	       uint64_t timeout_usec,
	       void (*callback)(void *userdata, int result, const char *message), void *userdata,
	       struct waiter **ret);
int waiter_new_for_workload(struct workload *workload, enum wait_condition condition,
			    uint64_t timeout_usec,
			    void (*callback)(void *userdata, int result, const char *message),
			    void *userdata, struct waiter **ret);

/* The callbacks run on a later turn of the loop. */
void waiters_resolve(struct core *core, const void *subject, enum wait_condition condition,
		     int result, const char *message);
/* Resolves those that the workload's phase has an answer for. */
void waiters_update(struct workload *workload);
