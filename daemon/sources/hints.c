/* SPDX-License-Identifier: Apache-2.0 */
#include "sources/hints.h"

#include <fcntl.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/loop.h"
#include "core/inventory.h"
#include "core/lifecycle.h"
#include "kernel/monitor.h"
#include "kernel/route_watch.h"

/* Starting one container makes dozens of mounts. */
#define MOUNT_DELAY_USEC (30 * USEC_PER_MSEC)
#define LOOK_USEC (5 * USEC_PER_SEC)

struct feed {
	struct hints *hints;
	struct monitor *monitor;
	struct watch *watch;
};

struct hints {
	struct core *core;
	struct feed feeds[2];
	struct watch *routes_watch;
	int mounts_fd;
	struct watch *mounts_watch;
	struct watch *look_timer;
	void (*look)(void *userdata);
	void *userdata;
};

static bool addresses_matter(int ifindex, void *core)
{
	return inventory_addresses_matter(core, ifindex);
}

static void feed_ready(void *userdata, uint32_t events)
{
	const struct feed *feed = userdata;

	(void)events;
	if (monitor_drain(feed->monitor, addresses_matter, feed->hints->core))
		core_devices_changed(feed->hints->core);
}

static void routes_changed(void *userdata, uint32_t events)
{
	const struct hints *hints = userdata;

	(void)events;
	if (route_watch_drain())
		core_devices_changed(hints->core);
}

static int watch_routes(struct loop *loop, struct hints *hints)
{
	const int fd = route_watch_start();

	return fd < 0 ? fd
		      : watch_new_fd(loop, fd, EPOLLIN | EPOLLET, routes_changed, hints,
				     &hints->routes_watch);
}

/* Polling the file is what clears its event. */
static void mounts_changed(void *userdata, uint32_t events)
{
	const struct hints *hints = userdata;

	(void)events;
	watch_arm_within(hints->look_timer, MOUNT_DELAY_USEC);
}

static void look_now(void *userdata)
{
	const struct hints *hints = userdata;

	watch_arm(hints->look_timer, LOOK_USEC);
	core_check_anchors(hints->core);
	hints->look(hints->userdata);
}

int hints_new(struct loop *loop, void (*look)(void *userdata), void *userdata, struct hints **ret,
	      struct error *error)
{
	static const enum monitor_kind kinds[] = { MONITOR_UDEV, MONITOR_RTNETLINK };
	CLEANUP(hints_free) struct hints *hints = malloc(sizeof(*hints));
	int r;

	if (!hints)
		return error_no_memory(error);
	*hints = (struct hints){ .look = look, .userdata = userdata };
	hints->mounts_fd = open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC);
	r = hints->mounts_fd < 0 ? -errno : 0;
	if (r == 0)
		r = watch_new_fd(loop, hints->mounts_fd, EPOLLPRI, mounts_changed, hints,
				 &hints->mounts_watch);
	if (r == 0)
		r = watch_new_timer(loop, look_now, hints, &hints->look_timer);
	if (r == 0)
		r = watch_routes(loop, hints);
	for (size_t i = 0; r == 0 && i < ARRAY_SIZE(kinds); i++) {
		struct feed *feed = &hints->feeds[i];

		feed->hints = hints;
		r = monitor_new(kinds[i], &feed->monitor);
		if (r == 0)
			r = watch_new_fd(loop, monitor_fd(feed->monitor), EPOLLIN, feed_ready, feed,
					 &feed->watch);
	}
	if (r < 0)
		return error_errno(error, r, "cannot listen for device and mount events");
	*ret = TAKE_PTR(hints);
	return 0;
}

void hints_deliver_to(struct hints *hints, struct core *core)
{
	hints->core = core;
	watch_arm(hints->look_timer, 0);
}

void hints_free(struct hints **pointer)
{
	struct hints *hints = TAKE_PTR(*pointer);

	if (!hints)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(hints->feeds); i++) {
		watch_free(&hints->feeds[i].watch);
		monitor_free(&hints->feeds[i].monitor);
	}
	watch_free(&hints->routes_watch);
	route_watch_stop();
	watch_free(&hints->look_timer);
	watch_free(&hints->mounts_watch);
	fd_close(&hints->mounts_fd);
	free(hints);
}
