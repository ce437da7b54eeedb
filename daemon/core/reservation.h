/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/state.h"

/* A container's device nodes must be in its spec before it has a process or a namespace. So its
 * devices are reserved ahead, in memory only, for a workload that has neither. The container claims
 * that with its receipt when it starts. Unclaimed, it ends after attachTimeout. */

/* Gives the workload, or NULL if no policy matches. The report's id may be NULL. */
int reservation_new(struct core *core, const struct workload_info *info, struct workload **ret,
		    struct error *error);
/* The unclaimed workload that has that reservation, or NULL. */
struct workload *reservation_find(const struct core *core, uint64_t reservation);
/* The one that this container may claim, or NULL. */
struct workload *reservation_for(const struct core *core, const struct workload_info *info);
/* The container will not start after all. */
void reservation_cancel(struct core *core, const char *id);
