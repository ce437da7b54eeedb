/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "ctl/top/reading.h"

struct error;

struct expected_counts {
	enum origin origin;
	const char *workloads[2];
	uint64_t packets; /* at least, in each direction of each workload */
	uint64_t bytes;
};

/* A check, as in checks.h: the daemon's metrics come to show that much. It is skipped for hardware
 * that keeps no such counters. */
int counters_check(const char *runtime_dir, const struct expected_counts *expected,
		   struct error *error);
