/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/allocator.h"
#include "core/device.h"

/* Whether a device can be given to a workload, and why not. */

/* `ret_reason` gets NULL if all is well. */
enum device_state device_state(const struct core *core, const struct device *device,
			       const char **ret_reason);
/* Adds the number of an HCA's shares in each state. */
void shares_count(const struct core *core, const struct device *hca,
		  size_t counts[DEVICE_STATE_COUNT]);
/* Why the kernel cannot serve the pool's RDMA at all, or NULL. */
const char *pool_rdma_reason(const struct core *core, const struct pool *pool);
