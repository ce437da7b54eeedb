/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/state.h"

/* Ending a quarantine at the operator's word, and the quarantine of a damaged lease. */

struct lease_file_entry;

/* For each stored lease of the device, at the start. One that cannot be read is lost. */
int repair_note_lease(struct core *core, struct device *device,
		      const struct lease_file_entry *entry);
/* The device's waiters get WAIT_RELEASED with the outcome. */
void repair_request(struct core *core, struct device *device);
void repair_advance(struct core *core, struct device *device);
