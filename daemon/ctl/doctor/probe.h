/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>

#include "base/cleanup.h"

struct buffer;
struct json;

/* Looks at the node that leave no trace. */

/* As listen_unix_is_dead(). */
bool probe_socket_is_dead(const char *path_format, ...) PRINTF(1, 2);
bool probe_is_executable(const char *path_format, ...) PRINTF(1, 2);
/* Whether the program is on PATH. */
bool probe_is_installed(const char *program);
/* Whether a process of that name runs in this network namespace. */
bool probe_is_running(const char *name);
/* Runs a program on PATH, appends what it prints, and returns whether it succeeded. */
bool probe_run(char *const words[], struct buffer *output);

/* Appends a regular file, and returns whether there is one that can be read. */
bool probe_read(struct buffer *text, const char *path_format, ...) PRINTF(2, 3);
/* NULL if there is no such file with JSON in it. */
struct json *probe_read_json(const char *path_format, ...) PRINTF(1, 2);
