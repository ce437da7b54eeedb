/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "config/config.h"
#include "plan/capacity.h"

/* The scheduler counts each pool's bandwidth apart, so a PF's speed is divided among its pools by
 * their devices on it. Those in which no policy reserves any get none, if others do. */
uint64_t bandwidth_part_mbps(const struct config *config, const struct capacity *capacity,
			     const struct pf_capacity *pf, const struct pool *pool);
