/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/device.h"

/* The HCA of a shared pool is leased as rdmaHcaMax devices of their own, "HCA:0" and up. */

/* The shares of a device are next to each other in the list. */
struct share_span {
	size_t first;
	size_t end;
};

/* Brings the shares into line with their HCAs, once those have their pools. */
void shares_follow(struct core *core);
struct share_span shares_of(const struct core *core, const struct device *hca);
/* Whether any share of the device is leased. */
bool shares_are_held(const struct core *core, const struct device *hca);
