/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/device.h"

/* The list of devices, kept up with scans of the host. */

void inventory_clear(struct core *core);

/* Unless `now`, it waits a little for the rest of a burst of events. */
void inventory_request_scan(struct core *core, bool now);
void inventory_assign_pools(struct core *core);
/* Forgets the devices that are gone and have nothing left to clean up. */
void inventory_prune(struct core *core);

/* Takes in what a scan has seen of a device: NULL if it does not exist. */
void inventory_take_info(struct core *core, struct device *device, const struct device_info *info);
/* The same from a job that has changed it, which makes the scans under way stale. */
void inventory_update(struct core *core, struct device *device, const struct device_info *info);
/* The pool of that config that selects the device, which is no share; or NULL. */
const struct pool *inventory_pool_for(const struct config *config, const struct device *device);
