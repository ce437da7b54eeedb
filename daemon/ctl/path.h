/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

struct buffer;

/* Appends a path that means to another process what `path` means to this one: absolute, and with
 * this process's id for /proc/self and its aliases. Other links stay as they are, since those of
 * namespaces lead to no path. */
int ctl_path_for_daemon(const char *path, struct buffer *output);
