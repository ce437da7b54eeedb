/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/state.h"

/* The HCA of a shared pool is lent as rdmaHcaMax devices of their own, "HCA:0" and up. */

/* Brings the shares into line with their HCAs, once those have their pools. */
void shares_follow(struct core *core);
/* Whether any share of the device is lent. */
bool shares_are_held(const struct core *core, const struct device *hca);
