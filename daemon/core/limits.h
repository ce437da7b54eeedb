/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/state.h"

/* A pool's rdmaLimits, which each container gets before it runs. */

/* The largest that its pools allow, which may be OCI_UNLIMITED. 0: it has no need to pin memory. */
uint64_t limits_memlock(const struct workload *workload);

/* These two are about the cgroup. */
bool limits_are_wanted(const struct workload *workload);
/* Starts the job, and gives the subject whose WAIT_ATTACHED is its end. */
int limits_apply(const struct workload *workload, pid_t pid, const void **ret_subject);
