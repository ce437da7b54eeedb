/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "config/config.h"
#include "vfplug.h"

/* The scheduler takes a pool's units to be all alike, but a onePerPf policy needs its own on each
 * rail. So a node offers only so many that no pod fits for which a rail lacks room. Pure. */

/* Slots or Mbit/s, by rail, from rail 1. */
struct rail_amounts {
	uint64_t of[VFPLUG_INTERFACES_MAX];
};

/* The most free units to offer, or UINT64_MAX. `unbacked` are held with nothing behind them, and
 * the scheduler takes those off what is offered. */
uint64_t rail_limit(const struct config *config, const struct pool *pool, enum resource_kind kind,
		    const struct rail_amounts *spare, uint64_t unbacked);
/* The rails that a pod with that many slots is likely to need. Rail 1 is the lowest bit. */
uint64_t rails_for_slots(const struct config *config, const struct pool *pool, uint64_t slots);
