/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/state.h"

/* A pool's cordon holds for each device that has been in the pool since, wherever the config puts
 * it later. It ends for a device when that pool, the device or its present pool is opened. */

/* Closes a pool, a PF or a device, or opens it. What it closes is then the last of its kind. */
int cordon_set(struct core *core, const char *target, bool closed, enum cordon_kind *ret_kind,
	       struct error *error);
/* Notes the devices that have joined a cordoned pool. */
void cordon_advance(struct core *core);
/* For when the devices have the pools of a new config: a renamed pool takes its cordon along. */
void cordon_reconfigure(struct core *core);
/* The cordoned pool that the device has left, or NULL. */
const char *cordon_former_pool(const struct core *core, const struct device *device);
/* Whether it is the PF with that PCI address, one of its VFs, or a share of either. */
bool cordon_is_on_pf(const struct device *device, const char *pf);
/* Which cordon holds for the device, in words, or NULL. */
const char *cordon_reason(const struct core *core, const struct device *device);

/* A device of a pool, by its id, its PCI address without the domain, or its name on the host. */
struct device *cordon_find_device(const struct core *core, const char *name);
