/* SPDX-License-Identifier: Apache-2.0 */
#include "core/statistics.h"

#include <errno.h>

#include "base/text.h"

const uint64_t duration_bounds_usec[DURATION_BUCKETS] = {
	5000,	 10000,	  25000,   50000,    100000,   250000,	 500000,
	1000000, 2500000, 5000000, 10000000, 30000000, 60000000,
};

void durations_add(struct durations *durations, uint64_t usec)
{
	for (size_t i = 0; i < DURATION_BUCKETS; i++)
		durations->buckets[i] += usec <= duration_bounds_usec[i];
	durations->count++;
	durations->sum_usec += usec;
}

const char *failure_kind_name(enum failure_kind kind)
{
	static const char *const names[FAILURE_KIND_COUNT] = {
		[FAILURE_EXHAUSTED] = "exhausted", [FAILURE_CONFLICT] = "conflict",
		[FAILURE_REFUSED] = "refused",	   [FAILURE_IPAM] = "ipam",
		[FAILURE_TIMEOUT] = "timeout",	   [FAILURE_DEVICE] = "device",
	};

	return names[kind];
}

enum failure_kind failure_kind_of_plan(int code)
{
	if (code == -ENOSPC)
		return FAILURE_EXHAUSTED;
	if (code == -EADDRINUSE || code == -EEXIST)
		return FAILURE_CONFLICT;
	return code == -ETIME ? FAILURE_TIMEOUT : FAILURE_REFUSED;
}

enum failure_kind failure_kind_of_step(int code, const char *step)
{
	if (code == -EADDRINUSE || code == -EEXIST)
		return FAILURE_CONFLICT;
	if (code == -ETIME || code == -ETIMEDOUT)
		return FAILURE_TIMEOUT;
	return step && text_equal(step, "ipam") ? FAILURE_IPAM : FAILURE_DEVICE;
}
