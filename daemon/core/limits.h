/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/state.h"

/* A pool's rdmaLimits, which go into the cgroup of each container before it runs. */

bool limits_are_wanted(const struct workload *workload);
/* Starts the job, and gives the subject whose WAIT_ATTACHED is its end. */
int limits_apply(const struct workload *workload, pid_t pid, const void **ret_subject);
