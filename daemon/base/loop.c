/* SPDX-License-Identifier: Apache-2.0 */
#include "base/loop.h"

#include <errno.h>
#include <signal.h>
#include <systemd/sd-daemon.h>
#include <systemd/sd-event.h>

#include "base/cleanup.h"
#include "base/clock.h"

#define TIMER_ACCURACY_USEC 500

struct loop {
	sd_event *event;
};

struct watch {
	sd_event_source *source;
	void (*on_fd)(void *userdata, uint32_t events);
	void (*on_fire)(void *userdata);
	void *userdata;
};

int loop_new(struct loop **ret)
{
	CLEANUP(loop_free) struct loop *loop = calloc(1, sizeof(*loop));
	const int r = loop ? sd_event_new(&loop->event) : -ENOMEM;

	if (r < 0)
		return r;
	*ret = TAKE_PTR(loop);
	return 0;
}

void loop_free(struct loop **loop)
{
	if (*loop)
		sd_event_unref((*loop)->event);
	pointer_free(loop);
}

int loop_run(struct loop *loop)
{
	const int r = sd_event_set_watchdog(loop->event, 1);

	return r < 0 ? r : sd_event_loop(loop->event);
}

void loop_exit(struct loop *loop)
{
	sd_event_exit(loop->event, 0);
}

static int fd_ready(sd_event_source *source, int fd, uint32_t events, void *userdata)
{
	const struct watch *watch = userdata;

	(void)source, (void)fd;
	watch->on_fd(watch->userdata, events);
	return 0;
}

static int timer_fired(sd_event_source *source, uint64_t usec, void *userdata)
{
	const struct watch *watch = userdata;

	(void)source, (void)usec;
	watch->on_fire(watch->userdata);
	return 0;
}

static int signal_came(sd_event_source *source, const struct signalfd_siginfo *info, void *userdata)
{
	(void)info;
	return timer_fired(source, 0, userdata);
}

int watch_new_fd(struct loop *loop, int fd, uint32_t events,
		 void (*callback)(void *userdata, uint32_t events), void *userdata,
		 struct watch **ret)
{
	CLEANUP(watch_free) struct watch *watch = malloc(sizeof(*watch));
	int r;

	if (!watch)
		return -ENOMEM;
	*watch = (struct watch){ .on_fd = callback, .userdata = userdata };
	r = sd_event_add_io(loop->event, &watch->source, fd, events, fd_ready, watch);
	if (r < 0)
		return r;
	*ret = TAKE_PTR(watch);
	return 0;
}

void watch_set_events(struct watch *watch, uint32_t events)
{
	sd_event_source_set_io_events(watch->source, events);
}

int watch_new_timer(struct loop *loop, void (*callback)(void *userdata), void *userdata,
		    struct watch **ret)
{
	CLEANUP(watch_free) struct watch *watch = malloc(sizeof(*watch));
	int r;

	if (!watch)
		return -ENOMEM;
	*watch = (struct watch){ .on_fire = callback, .userdata = userdata };
	r = sd_event_add_time(loop->event, &watch->source, CLOCK_MONOTONIC, UINT64_MAX,
			      TIMER_ACCURACY_USEC, timer_fired, watch);
	if (r < 0)
		return r;
	watch_stop(watch);
	*ret = TAKE_PTR(watch);
	return 0;
}

void watch_arm(struct watch *watch, uint64_t delay_usec)
{
	sd_event_source_set_time(watch->source, delay_usec ? clock_now_usec() + delay_usec : 0);
	sd_event_source_set_enabled(watch->source, SD_EVENT_ONESHOT);
}

void watch_arm_within(struct watch *watch, uint64_t delay_usec)
{
	uint64_t due_usec;

	if (sd_event_source_get_enabled(watch->source, NULL) > 0 &&
	    sd_event_source_get_time(watch->source, &due_usec) >= 0 &&
	    due_usec <= clock_now_usec() + delay_usec)
		return;
	watch_arm(watch, delay_usec);
}

void watch_put_first(struct watch *watch)
{
	sd_event_source_set_priority(watch->source, SD_EVENT_PRIORITY_IMPORTANT);
}

void watch_stop(struct watch *watch)
{
	sd_event_source_set_enabled(watch->source, SD_EVENT_OFF);
}

int watch_new_signal(struct loop *loop, int signal_number, void (*callback)(void *userdata),
		     void *userdata, struct watch **ret)
{
	CLEANUP(watch_free) struct watch *watch = malloc(sizeof(*watch));
	sigset_t signals;
	int r;

	if (!watch)
		return -ENOMEM;
	*watch = (struct watch){ .on_fire = callback, .userdata = userdata };
	sigemptyset(&signals);
	sigaddset(&signals, signal_number);
	pthread_sigmask(SIG_BLOCK, &signals, NULL);
	r = sd_event_add_signal(loop->event, &watch->source, signal_number, signal_came, watch);
	if (r < 0)
		return r;
	*ret = TAKE_PTR(watch);
	return 0;
}

void watch_free(struct watch **watch)
{
	if (*watch)
		sd_event_source_disable_unref((*watch)->source);
	pointer_free(watch);
}

void service_notify(const char *state)
{
	sd_notify(0, state);
}

int service_take_socket(void)
{
	return sd_listen_fds(1) > 0 ? SD_LISTEN_FDS_START : -1;
}
