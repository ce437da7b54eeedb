/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>

#include "base/cleanup.h"

/* Why something failed, in words for the operator. It goes beside a negative errno. */
struct cause {
	char text[2048];
};

/* Evaluates to `code`. The arguments may include the text that is there. */
#define cause_set(cause, code, ...) (cause_write(cause, __VA_ARGS__), (code))

void cause_write(struct cause *cause, const char *format, ...) PRINTF(2, 3);
/* Writes one line to stderr, with control characters escaped. */
#define cause_report(...) cause_print(false, __VA_ARGS__)
/* The same for why the container will not start, which must reach the user even if stderr does not.
 */
#define cause_refuse(...) cause_print(true, __VA_ARGS__)

void cause_print(bool refusal, const char *format, ...) PRINTF(2, 3);
