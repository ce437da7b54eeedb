/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <termios.h>

/* The terminal on stdout, taken over for a full-screen display. While it is not open, only
 * screen_wait() and screen_close() may be called. */
struct screen {
	int signal_fd; /* -1: it is not open */
	sigset_t old_mask;
	bool has_keys; /* stdin is a terminal, and `modes` is what it had */
	struct termios modes;
};

#define SCREEN_CLOSED ((struct screen){ .signal_fd = -1 })

enum screen_event {
	SCREEN_TIME_UP,
	SCREEN_READABLE,
	SCREEN_REDRAW,
	SCREEN_QUIT,
};

/* Whether stdout is a terminal that can do it, and this process is not in its background. */
bool screen_is_available(void);
int screen_open(struct screen *screen);
/* Leaves the terminal as it was found. */
void screen_close(struct screen *screen);

size_t screen_width(void);
/* Shows as much of the lines as fits. */
int screen_show(const char *text);
/* Waits for the user, the deadline of stream_now_msec(), or `fd` unless that is -1. Returns an
 * event or a negative errno. */
int screen_wait(struct screen *screen, int fd, uint64_t deadline_msec);
