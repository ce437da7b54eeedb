/* SPDX-License-Identifier: Apache-2.0 */
#include "sources/host/host_events.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/param.h>
#include <time.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/loop.h"
#include "kernel/ip/route_watch.h"
#include "kernel/scan/monitor.h"
#include "core/core.h"

/* Starting one container makes dozens of mounts. */
#define MOUNT_DELAY_USEC (30 * USEC_PER_MSEC)
#define LOOK_USEC (5 * USEC_PER_SEC)
/* A look costs more with each workload, so the next waits this many times its CPU time. */
#define LOOK_REST_FACTOR 400
#define LOOK_REST_MAX_USEC USEC_PER_SEC
/* After an event, those that follow gather for this long and wake nobody. */
#define GATHER_USEC (50 * USEC_PER_MSEC)
#define DRAINS_PER_TURN 16

struct feed {
	struct monitor *monitor;
	struct watch *watch;
};

struct host_events {
	const struct source_context *context;
	struct feed feeds[2];
	struct watch *routes_watch;
	struct watch *gather_timer;
	int mounts_fd;
	struct watch *mounts_watch;
	struct watch *look_timer;
	uint64_t rested_usec; /* when a change of mounts may bring the next look */
	uint64_t full_look_usec; /* when a look is to take in every workload again */
};

static bool is_readable(const struct monitor *monitor)
{
	struct pollfd watched = { .fd = monitor_fd(monitor), .events = POLLIN };

	return poll(&watched, 1, 0) > 0;
}

/* Returns whether a monitor had events. */
static bool drain(const struct host_events *host_events)
{
	struct core *core = host_events->context->core;
	bool any = false;

	for (size_t i = 0; i < ARRAY_SIZE(host_events->feeds); i++) {
		struct monitor *monitor = host_events->feeds[i].monitor;

		for (int turn = 0; turn < DRAINS_PER_TURN && is_readable(monitor); turn++) {
			core_read_events(core, monitor);
			any = true;
		}
	}
	if (route_watch_drain())
		core_devices_changed(core);
	return any;
}

/* An overflow cannot be masked, hence the edge trigger. */
static void set_gathering(const struct host_events *host_events, bool on)
{
	const uint32_t events = on ? EPOLLET : EPOLLIN;

	for (size_t i = 0; i < ARRAY_SIZE(host_events->feeds); i++)
		watch_set_events(host_events->feeds[i].watch, events);
	watch_set_events(host_events->routes_watch, events);
	if (on)
		watch_arm_within(host_events->gather_timer, GATHER_USEC);
}

static void events_came(void *userdata, uint32_t events)
{
	(void)events;
	drain(userdata);
	set_gathering(userdata, true);
}

static void events_gathered(void *userdata)
{
	const struct host_events *host_events = userdata;

	if (drain(host_events))
		watch_arm(host_events->gather_timer, GATHER_USEC);
	else
		set_gathering(host_events, false);
}

static int watch_routes(struct loop *loop, struct host_events *host_events)
{
	const int fd = route_watch_start();

	return fd < 0 ? fd
		      : watch_new_fd(loop, fd, EPOLLIN, events_came, host_events,
				     &host_events->routes_watch);
}

/* Polling the file is what clears its event. */
static void mounts_changed(void *userdata, uint32_t events)
{
	const struct host_events *host_events = userdata;
	const uint64_t now_usec = clock_now_usec();

	(void)events;
	watch_arm_within(host_events->look_timer,
			 MAX(host_events->rested_usec, now_usec + MOUNT_DELAY_USEC) - now_usec);
}

static uint64_t cpu_usec(void)
{
	struct timespec spent = { 0 };

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &spent);
	return (uint64_t)spent.tv_sec * USEC_PER_SEC + (uint64_t)spent.tv_nsec / 1000;
}

static void look_now(void *userdata)
{
	struct host_events *host_events = userdata;
	const uint64_t now_usec = clock_now_usec(), start_usec = cpu_usec();
	const bool full = now_usec >= host_events->full_look_usec;
	uint64_t rest_usec;

	if (full)
		host_events->full_look_usec = now_usec + LOOK_USEC;
	watch_arm(host_events->look_timer, host_events->full_look_usec - now_usec);
	core_mounts_changed(host_events->context->core, full);
	host_events->context->rescan(host_events->context->userdata);
	rest_usec = (cpu_usec() - start_usec) * LOOK_REST_FACTOR;
	host_events->rested_usec = now_usec + MIN(rest_usec, LOOK_REST_MAX_USEC);
}

static void stop(void *source)
{
	struct host_events *host_events = source;

	for (size_t i = 0; i < ARRAY_SIZE(host_events->feeds); i++) {
		watch_free(&host_events->feeds[i].watch);
		monitor_free(&host_events->feeds[i].monitor);
	}
	watch_free(&host_events->routes_watch);
	route_watch_stop();
	watch_free(&host_events->gather_timer);
	watch_free(&host_events->look_timer);
	watch_free(&host_events->mounts_watch);
	fd_close(&host_events->mounts_fd);
	free(host_events);
}

static int start(const struct source_context *context, const struct config *config, void **ret,
		 struct error *error)
{
	static const enum monitor_kind kinds[] = { MONITOR_UDEV, MONITOR_RTNETLINK };
	struct host_events *host_events = malloc(sizeof(*host_events));
	struct loop *loop = context->loop;
	int r;

	(void)config;
	if (!host_events)
		return error_no_memory(error);
	*host_events = (struct host_events){ .context = context };
	host_events->mounts_fd = open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC);
	r = host_events->mounts_fd < 0 ? -errno : 0;
	if (r == 0)
		r = watch_new_fd(loop, host_events->mounts_fd, EPOLLPRI, mounts_changed,
				 host_events, &host_events->mounts_watch);
	if (r == 0)
		r = watch_new_timer(loop, look_now, host_events, &host_events->look_timer);
	if (r == 0)
		r = watch_new_timer(loop, events_gathered, host_events, &host_events->gather_timer);
	if (r == 0)
		r = watch_routes(loop, host_events);
	for (size_t i = 0; r == 0 && i < ARRAY_SIZE(kinds); i++) {
		struct feed *feed = &host_events->feeds[i];

		r = monitor_new(kinds[i], &feed->monitor);
		if (r == 0)
			r = watch_new_fd(loop, monitor_fd(feed->monitor), EPOLLIN, events_came,
					 host_events, &feed->watch);
	}
	if (r < 0) {
		stop(host_events);
		return error_errno(error, r, "cannot listen for device and mount events");
	}
	watch_arm(host_events->look_timer, 0);
	*ret = host_events;
	return 0;
}

/* Early, so that no event falls between the first scan and its start. */
const struct source_type host_source = {
	.name = "host",
	.flags = SOURCE_EARLY,
	.start = start,
	.stop = stop,
};
