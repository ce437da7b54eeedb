/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "ctl/selftest/bench.h"

/* The checks that take two attached devices: traffic, verbs, and the counters of both. */

struct exercise {
	/* Given: one for each of the bench's namespaces, or NULL if that has none. */
	struct tested_device *devices[SIDES];
	const struct json *interfaces[SIDES]; /* as in a workload's live status */

	struct exercise_check {
		const char *name;
		struct outcome outcome;
	} checks[5];
	size_t count;
};

void exercise_run(struct exercise *exercise, const struct bench *bench,
		  const struct settings *settings, bool with_hardware_counters);
