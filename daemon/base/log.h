/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <syslog.h>

#include "base/cleanup.h"

struct buffer;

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

/* The same whatever the level, with more journal fields: "", or what log_add_field() has made. */
void log_record(int priority, const char *workload, const char *device, const char *more_fields,
		const char *message);
/* The key gets the prefix VFPLUG_, and may be repeated. */
void log_add_field(struct buffer *fields, const char *key, const char *value);

/* Appends the last lines, up to 64 KiB, each with its time. */
void log_recent(struct buffer *lines);

#define LOG_LEVEL_NAMES "error, warning, info or debug"
/* The priority, or -EINVAL. */
int log_level_parse(const char *name);
const char *log_level_name(void);
void log_set_level(int priority);

#define log_error(...) log_about(LOG_ERR, NULL, NULL, __VA_ARGS__)
#define log_warning(...) log_about(LOG_WARNING, NULL, NULL, __VA_ARGS__)
#define log_info(...) log_about(LOG_INFO, NULL, NULL, __VA_ARGS__)
#define log_debug(...) log_about(LOG_DEBUG, NULL, NULL, __VA_ARGS__)

/* For messages that a peer can trigger: true at most once in ten seconds per `last_usec`. */
bool log_allowed(uint64_t *last_usec);
