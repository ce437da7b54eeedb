/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/state.h"

struct plan;

/* Names the interfaces of the plan, and reserves a device for each: all or none.
 * -ENOSPC and -EADDRINUSE: it does not fit now. */
int allocate_devices(struct workload *workload, struct plan *plan, struct error *error);
