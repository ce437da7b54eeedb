/* SPDX-License-Identifier: Apache-2.0 */
#include "sources/host/host_events.h"

#include <fcntl.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/loop.h"
#include "kernel/ip/route_watch.h"
#include "kernel/scan/monitor.h"
#include "core/core.h"

/* Starting one container makes dozens of mounts. */
#define MOUNT_DELAY_USEC (30 * USEC_PER_MSEC)
#define LOOK_USEC (5 * USEC_PER_SEC)

struct feed {
	struct host_events *host_events;
	struct monitor *monitor;
	struct watch *watch;
};

struct host_events {
	const struct source_context *context;
	struct feed feeds[2];
	struct watch *routes_watch;
	int mounts_fd;
	struct watch *mounts_watch;
	struct watch *look_timer;
};

static bool addresses_matter(int ifindex, void *core)
{
	return core_addresses_matter(core, ifindex);
}

static void feed_ready(void *userdata, uint32_t events)
{
	const struct feed *feed = userdata;

	(void)events;
	if (monitor_drain(feed->monitor, addresses_matter, feed->host_events->context->core))
		core_devices_changed(feed->host_events->context->core);
}

static void routes_changed(void *userdata, uint32_t events)
{
	const struct host_events *host_events = userdata;

	(void)events;
	if (route_watch_drain())
		core_devices_changed(host_events->context->core);
}

static int watch_routes(struct loop *loop, struct host_events *host_events)
{
	const int fd = route_watch_start();

	return fd < 0 ? fd
		      : watch_new_fd(loop, fd, EPOLLIN | EPOLLET, routes_changed, host_events,
				     &host_events->routes_watch);
}

/* Polling the file is what clears its event. */
static void mounts_changed(void *userdata, uint32_t events)
{
	const struct host_events *host_events = userdata;

	(void)events;
	watch_arm_within(host_events->look_timer, MOUNT_DELAY_USEC);
}

static void look_now(void *userdata)
{
	const struct host_events *host_events = userdata;

	watch_arm(host_events->look_timer, LOOK_USEC);
	core_mounts_changed(host_events->context->core);
	host_events->context->rescan(host_events->context->userdata);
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
		r = watch_routes(loop, host_events);
	for (size_t i = 0; r == 0 && i < ARRAY_SIZE(kinds); i++) {
		struct feed *feed = &host_events->feeds[i];

		feed->host_events = host_events;
		r = monitor_new(kinds[i], &feed->monitor);
		if (r == 0)
			r = watch_new_fd(loop, monitor_fd(feed->monitor), EPOLLIN, feed_ready, feed,
					 &feed->watch);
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
