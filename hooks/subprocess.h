/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdint.h>

struct buffer;
struct error;

/* Runs argv[0] and appends what it prints. It must exit with 0 in time, or else it is killed with
 * its process group. The cause of a failure has the last line of its stderr. */
int subprocess_run(const char *const argv[], const char *const environment[], uint64_t timeout_msec,
		   struct buffer *output, struct error *error);
