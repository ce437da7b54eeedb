/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <syslog.h>

#include "base/cleanup.h"

/* Logs to the journal when stderr is connected to it, and else to stderr. Safe from any thread.
 * Control characters in a message are escaped. After this call nobody waits for the log's reader:
 * lines are queued, and dropped whole when the queue is full. Without it, they wait. */
int log_open(bool debug);
/* For the end of the process: waits up to two seconds for the queue to be written. */
void log_flush(void);
/* How many lines have been dropped. */
uint64_t log_dropped(void);

/* `workload`, as "NAMESPACE/NAME", and `device` may be NULL. They lead the message and become
 * journal fields. */
void log_about(int priority, const char *workload, const char *device, const char *format, ...)
	PRINTF(4, 5);

#define log_error(...) log_about(LOG_ERR, NULL, NULL, __VA_ARGS__)
#define log_warning(...) log_about(LOG_WARNING, NULL, NULL, __VA_ARGS__)
#define log_info(...) log_about(LOG_INFO, NULL, NULL, __VA_ARGS__)
#define log_debug(...) log_about(LOG_DEBUG, NULL, NULL, __VA_ARGS__)

/* For messages that a peer can trigger: true at most once in ten seconds per `last_usec`. */
bool log_allowed(uint64_t *last_usec);
