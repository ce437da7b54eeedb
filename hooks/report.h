/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>

#include "base/cleanup.h"

/* Writes one line to stderr, with control characters escaped. */
#define report(...) report_line(false, __VA_ARGS__)
/* Why the container will not start, which must reach the user even if stderr does not. */
#define report_refusal(...) report_line(true, __VA_ARGS__)

void report_line(bool refusal, const char *format, ...) PRINTF(2, 3);
