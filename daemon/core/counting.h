/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/state.h"

/* Puts the counters on a device when it joins a pool, and takes them off when it leaves. */

/* Removes the counters of devices that left while the daemon was down. */
void counting_start(struct core *core);
/* After a reload. */
void counting_reconfigure(struct core *core);
/* Leaves what is pinned. */
void counting_stop(struct core *core);

/* For an attachment that is attached, or attached again, and for one that is about to be freed. */
void counting_open(struct attachment *attachment);
void counting_close(struct attachment *attachment);

void counting_advance(struct core *core, struct device *device);
