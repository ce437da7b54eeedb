/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/device.h"

/* The list of devices, kept up with scans of the host. */

/* Takes the first scan, and blocks for it. */
int inventory_start(struct core *core, struct error *error);
void inventory_clear(struct core *core);

/* A hint waits a little for the rest of its burst; `now` does not. */
void inventory_request_scan(struct core *core, bool now);
/* Whether a change to the addresses of that link could change what a scan is for. */
bool inventory_addresses_matter(const struct core *core, int ifindex);
void inventory_assign_pools(struct core *core);
/* Forgets the devices that are gone and have nothing left to clean up. */
void inventory_prune(struct core *core);

/* Where a device with that id is in the list, or would be. */
size_t inventory_position(const struct core *core, const char *id);
struct device *inventory_find(const struct core *core, const char *id);
/* Adds one that is not present, if need be. NULL without memory. */
struct device *inventory_ensure(struct core *core, const char *id);
/* Takes in what a job has just seen of a device: NULL if it does not exist. */
void inventory_update(struct core *core, struct device *device, const struct device_info *info);
