/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Returns a pidfd, which turns readable when the process ends. A pid is reused, so a process is its
 * pid and its start time: with *start_ticks at 0 that is filled in, and otherwise it must match.
 * -ESRCH: that process has ended. */
int process_open(pid_t pid, uint64_t *start_ticks);
bool process_has_ended(int pidfd);
/* The first word of its command line. */
int process_program(pid_t pid, char *program, size_t size);

/* The pid in a path under /proc/PID/, or 0. */
pid_t process_of_path(const char *path);
