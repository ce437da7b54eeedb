/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdint.h>
#include <sys/epoll.h>

/* The event loop and the service manager. Only the loop's thread may call these. */
struct loop;
/* A descriptor, timer or signal on the loop. Its callback may free it. */
struct watch;

int loop_new(struct loop **ret);
void loop_free(struct loop **loop);
/* Runs until loop_exit(), and keeps the service manager's watchdog fed meanwhile. */
int loop_run(struct loop *loop);
void loop_exit(struct loop *loop);

/* The descriptor is borrowed: free the watch before closing it. `events` are EPOLL* flags. */
int watch_new_fd(struct loop *loop, int fd, uint32_t events,
		 void (*callback)(void *userdata, uint32_t events), void *userdata,
		 struct watch **ret);
void watch_set_events(struct watch *watch, uint32_t events);

/* A timer starts stopped, and fires once each time it is armed. */
int watch_new_timer(struct loop *loop, void (*callback)(void *userdata), void *userdata,
		    struct watch **ret);
void watch_arm(struct watch *watch, uint64_t delay_usec);
/* Leaves a timer alone that will fire sooner anyway. */
void watch_arm_within(struct watch *watch, uint64_t delay_usec);
/* Of all that is due at once, it goes first. Not for what can be due without end. */
void watch_put_first(struct watch *watch);
void watch_stop(struct watch *watch);

/* Blocks the signal, so call it before any thread starts. */
int watch_new_signal(struct loop *loop, int signal_number, void (*callback)(void *userdata),
		     void *userdata, struct watch **ret);

void watch_free(struct watch **watch);

/* Tells the service manager, if there is one, a state such as "READY=1". */
void service_notify(const char *state);
/* The socket that the service manager passed in, or -1. */
int service_take_socket(void);
