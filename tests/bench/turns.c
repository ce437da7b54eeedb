/* SPDX-License-Identifier: Apache-2.0 */
/* Preloaded into the daemon, it runs the event loop as libsystemd does, and times each turn. A line
 * in the file $VFPLUG_TURNS has a turn's microseconds, by the clock and on the CPU. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <systemd/sd-event.h>
#include <time.h>

#define SHORTEST_USEC 100

static uint64_t read_usec(clockid_t clock)
{
	struct timespec now = { 0 };

	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
}

static int dispatch(sd_event *event, int fd)
{
	const uint64_t begun_usec = read_usec(CLOCK_MONOTONIC);
	const uint64_t cpu_usec = read_usec(CLOCK_THREAD_CPUTIME_ID);
	const int r = sd_event_dispatch(event);
	const uint64_t taken_usec = read_usec(CLOCK_MONOTONIC) - begun_usec;

	if (taken_usec >= SHORTEST_USEC)
		dprintf(fd, "%" PRIu64 " %" PRIu64 "\n", taken_usec,
			read_usec(CLOCK_THREAD_CPUTIME_ID) - cpu_usec);
	return r;
}

int sd_event_loop(sd_event *event)
{
	const char *path = getenv("VFPLUG_TURNS");
	const int fd = open(path ? path : "", O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
	int r = fd < 0 ? -errno : 0;

	while (r >= 0 && sd_event_get_state(event) != SD_EVENT_FINISHED) {
		r = sd_event_prepare(event);
		if (r == 0)
			r = sd_event_wait(event, UINT64_MAX);
		if (r > 0)
			r = dispatch(event, fd);
	}
	return r < 0 ? r : 0;
}
