/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/state.h"
#include "plan/plan.h"

/* What a device's fields add up to. */

enum device_state {
	DEVICE_FREE,
	DEVICE_ATTACHING,
	DEVICE_ATTACHED,
	DEVICE_RELEASING,
	DEVICE_QUARANTINED,
	DEVICE_UNAVAILABLE,
	DEVICE_STATE_COUNT,
};

const char *device_state_name(enum device_state state);
/* `ret_reason` gets NULL if all is well. */
enum device_state device_state(const struct core *core, const struct device *device,
			       const char **ret_reason);
/* NULL: the device is none of our business. */
const char *device_pool_name(const struct device *device);
/* The HCA of a shared pool. It has that pool, but only its shares count in it. */
bool device_is_hca(const struct device *device);
const struct hardware *device_hardware(const struct device *device);
bool device_is_settling(const struct device *device);
/* Why it is not for new workloads, whoever has it now, or NULL. */
const char *device_closed_reason(const struct core *core, const struct device *device);
/* Why the kernel cannot serve the pool's RDMA at all, or NULL. */
const char *pool_rdma_reason(const struct core *core, const struct pool *pool);

/* Every pool's devices, for the planner. They are good until the loop turns. */
struct candidates {
	struct candidate *items;
	struct device **devices;
	struct strv reasons; /* those that no device has */
	size_t count;
};

int candidates_list(const struct core *core, struct candidates *candidates);
void candidates_clear(struct candidates *candidates);
