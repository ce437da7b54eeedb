/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#define USEC_PER_MSEC UINT64_C(1000)
#define USEC_PER_SEC UINT64_C(1000000)

/* CLOCK_MONOTONIC. */
uint64_t clock_now_usec(void);

/* For polling on a worker: pauses briefly and returns true, or returns false past the deadline. */
bool clock_pause_before(uint64_t deadline_usec);

/* The CPU time of the calling thread. */
static inline uint64_t clock_thread_usec(void)
{
	struct timespec now = { 0 };

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (uint64_t)now.tv_sec * USEC_PER_SEC + (uint64_t)now.tv_nsec / 1000;
}

/* For what may happen once in a period: moves the time when it is next due, which has come. A quiet
 * time earns a burst, and no more. */
static inline void clock_spend(uint64_t *due_usec, uint64_t period_usec, unsigned burst)
{
	const uint64_t now_usec = clock_now_usec(), credit_usec = (burst - 1) * period_usec;

	if (*due_usec + credit_usec < now_usec)
		*due_usec = now_usec - credit_usec;
	*due_usec += period_usec;
}
