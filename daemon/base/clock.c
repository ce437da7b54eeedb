/* SPDX-License-Identifier: Apache-2.0 */
#include "base/clock.h"

#include <time.h>

uint64_t clock_now_usec(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * USEC_PER_SEC + (uint64_t)now.tv_nsec / 1000;
}

bool clock_pause_before(uint64_t deadline_usec)
{
	const struct timespec pause = { .tv_nsec = 20L * 1000 * 1000 };

	if (clock_now_usec() >= deadline_usec)
		return false;
	nanosleep(&pause, NULL);
	return true;
}
