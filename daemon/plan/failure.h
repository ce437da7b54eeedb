/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdint.h>

struct problem;
struct error;

/* Why a set of items was not placed. Both return -ENOSPC. */

/* Names the first that stands in the way: devices and placement, NUMA nodes, then bandwidth. */
int failure_describe(struct problem *problem, uint64_t ifaces, struct error *error);
int failure_describe_limit(const struct problem *problem, uint64_t ifaces, struct error *error);
