/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "base/cleanup.h"

struct lease;

/* The log lines that say who had an address, MAC or device, and when. Each has the lease's facts
 * after its message and as journal fields, and is written whatever the log level. `event` is one
 * of the words in docs/man/vfplugd.8.scd. */
void history_log(int priority, const char *event, const struct lease *lease, const char *format,
		 ...) PRINTF(4, 5);
