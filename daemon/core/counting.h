/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/state.h"

/* Puts the counters on a device when it joins a pool, and takes them off when it leaves. */

/* Removes the counters of devices that left while the daemon was down. */
void counting_start(struct core *core);
void counting_advance(struct core *core, struct device *device);
