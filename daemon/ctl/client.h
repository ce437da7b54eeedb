/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdint.h>

struct error;
struct json;
struct buffer;

/* Sends a request to the control socket and returns the whole answer, if that is a success. The
 * daemon has `timeout_msec` for its first line, and after `pending` what it asked for.
 * -EREMOTEIO: it refused, and the error is its own words. */
int ctl_client_call(const char *runtime_dir, const struct json *request, uint64_t timeout_msec,
		    struct json **ret, struct error *error);

/* Appends a path that means to another process what `path` means to this one: absolute, and with
 * this process's id for /proc/self and its aliases. Other links stay as they are, since those of
 * namespaces lead to no path. */
int ctl_path_for_daemon(const char *path, struct buffer *output);
