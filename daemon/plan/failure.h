/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdint.h>

struct demand;
struct error;

/* Why a set of wants was not placed. Both return -ENOSPC. */

/* Names the first that stands in the way: devices and placement, NUMA nodes, then bandwidth. */
int cause_of_refusal(struct demand *demand, uint64_t ifaces, struct error *error);
int cause_of_giving_up(const struct demand *demand, uint64_t ifaces, struct error *error);
