/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "ctl/selftest/bench.h"

struct test_case;

/* One case on one or two devices: both are attached at once, checked, released at once, and
 * compared with their baselines. */

enum round_depth {
	ROUND_WITHOUT_TRAFFIC, /* and recorded only if it fails */
	ROUND_WITH_TRAFFIC,
	ROUND_WITH_HARDWARE_COUNTERS, /* which take seconds */
};

/* The devices must have been admitted, and the second may be NULL. The outcomes go to the checks.
 * Returns how many were attached, or an error if the daemon is of no more use. */
int round_run(struct bench *bench, const struct test_case *item,
	      struct tested_device *const devices[SIDES], enum round_depth depth,
	      struct error *error);
