/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/device.h"

/* The HCA of a shared pool is leased as rdmaHcaMax devices of their own, "HCA:0" and up. */

/* Brings the shares into line with their HCAs, once those have their pools. */
void shares_follow(struct core *core);
/* Adds the number of its shares in each state. */
void shares_count(const struct core *core, const struct device *hca,
		  size_t counts[DEVICE_STATE_COUNT]);
/* Whether any share of the device is leased. */
bool shares_are_held(const struct core *core, const struct device *hca);
