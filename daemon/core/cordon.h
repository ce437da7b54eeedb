/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/state.h"

/* Closes a pool or a device to new workloads, or opens it. A device may be named by its id or its
 * name on the host. `ret_kind` gets "pool" or "device". */
int cordon_set(struct core *core, const char *target, bool closed, const char **ret_kind,
	       struct error *error);

/* A device of a pool, by its id, its PCI address without the domain, or its name on the host. */
struct device *cordon_find_device(const struct core *core, const char *name);
