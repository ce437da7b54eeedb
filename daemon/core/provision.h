/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/state.h"

/* What is done to a VF once, when it joins or leaves a pool: binding it to VFIO and giving it back,
 * and giving it a GUID if it has none. */

/* Starts the job that the device needs, if any. */
void provision_advance(struct core *core, struct device *device);
/* Whether any device is being provisioned, or is about to be. */
bool provision_is_pending(const struct core *core);
/* Why the device is not ready for its pool, or NULL. */
const char *provision_reason(const struct core *core, const struct device *device);
