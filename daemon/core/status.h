/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/device.h"

/* The state as JSON, in the shape of docs/control.md. */

void status_to_json(const struct core *core, struct json *object);
void status_workload_to_json(const struct workload *workload, struct json *object);

/* The sum of the minTxRates of the pool's leases. */
uint64_t status_reserved_mbps(const struct core *core, const char *pool);
/* How many of the pool's devices are in each state. */
void status_count_devices(const struct core *core, const char *pool,
			  size_t counts[DEVICE_STATE_COUNT]);
/* Whether the config has the source on. The control socket and the hook are not listed. */
bool status_source_is_on(const struct core *core, enum source source);
