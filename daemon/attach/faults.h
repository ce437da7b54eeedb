/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

struct error;

/* Fault injection for the tests, in builds with VFPLUG_FAULTS only. The file `faults` in the
 * runtime directory has lines of "ACTION POINT". A point is "attach/STEP" or "release/STEP", just
 * before that step, or "attach/end", "release/close" and "release/end". The DRA driver has
 * "prepare/read", "prepare/store", "prepare/answer", "unprepare/remove" and "unprepare/answer",
 * which run on the loop and are not listed. The actions:
 * - kill: SIGKILL the daemon
 * - fail: the step fails
 * - skip: the step does nothing and succeeds
 * - pause: make the file `paused` beside it, and wait until the line is gone
 * With VFPLUG_LIST_FAULT_POINTS set, the daemon prints the points and exits. */

#ifdef VFPLUG_FAULTS

/* 0: go on. 1: skip. Negative: fail. */
int fault_point(const char *runtime_dir, const char *direction, const char *step,
		struct error *error);
/* Returns 1 if they were asked for. */
int fault_points_print(void);

#else

#define fault_point(runtime_dir, direction, step, error) ((void)(runtime_dir), (void)(direction), 0)
#define fault_points_print() 0

#endif
