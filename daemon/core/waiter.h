/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/state.h"

/* Answers those who have called core_wait(). The callbacks run on a later turn of the loop. */

void waiters_resolve(struct core *core, const void *subject, enum wait_condition condition,
		     int result, const char *message);
/* Resolves those that the workload's phase has an answer for. */
void waiters_update(struct workload *workload);
