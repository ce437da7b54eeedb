/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/state.h"

/* Whether the allocators know enough of the workload. If not, the core is scheduled when they do.
 */
bool allocate_is_ready(struct workload *workload);

/* Plans the workload's interfaces, and reserves a device for each: all or none. It may turn out
 * to need none. -ENOSPC and -EADDRINUSE: it does not fit now. */
int allocate_devices(struct workload *workload, struct error *error);
