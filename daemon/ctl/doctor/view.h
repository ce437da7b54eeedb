/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>

/* The files as the running daemon and its IPAM plugins see them, in their sandbox or pod. */

/* Opens the daemon's root directory. -1 if none runs, or it may not be looked at. */
int view_open(const char *runtime_dir);
/* These are false where that cannot be told, as with a root of -1. */
bool view_lacks(int root_fd, const char *path);
/* Of the path or, if it is yet to be made, of the nearest folder above it. */
bool view_is_read_only(int root_fd, const char *path);
