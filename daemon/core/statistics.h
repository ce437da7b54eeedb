/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdint.h>

#include "model/settings.h"

/* What the daemon has done since it started. */

#define DURATION_BUCKETS 13

/* The upper bounds of the buckets. */
extern const uint64_t duration_bounds_usec[DURATION_BUCKETS];

struct durations {
	uint64_t buckets[DURATION_BUCKETS]; /* each counts those below it too */
	uint64_t count;
	uint64_t sum_usec;
};

enum failure_kind {
	FAILURE_EXHAUSTED, /* no device, NUMA node or bandwidth was left */
	FAILURE_CONFLICT, /* a name, MAC or address was taken */
	FAILURE_REFUSED, /* the request is not allowed, or cannot be served in this way */
	FAILURE_IPAM,
	FAILURE_TIMEOUT,
	FAILURE_DEVICE, /* the kernel or a driver said no */
	FAILURE_KIND_COUNT,
};

struct statistics {
	struct durations attach; /* of a workload, from its request until it is ready */
	struct durations release; /* of a device, until it is free */
	uint64_t failures[FAILURE_KIND_COUNT]; /* each try counts */
	uint64_t drift_repairs[DRIFT_SETTING_COUNT];
};

void durations_add(struct durations *durations, uint64_t usec);
const char *failure_kind_name(enum failure_kind kind);
/* For the errno of an attach that failed before any device was touched, or not. */
enum failure_kind failure_kind_of_plan(int code);
enum failure_kind failure_kind_of_step(int code, const char *step);
