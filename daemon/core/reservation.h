/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/state.h"

/* A container's device nodes must be in its spec before it has a process or a namespace. So its
 * devices are reserved, in memory only, for a workload that has neither. The container takes that
 * over with its receipt when it starts. Otherwise it ends after attachTimeout. */

/* The one that this container may take over, or NULL. */
struct workload *reservation_for(const struct core *core, const struct workload_info *info);
