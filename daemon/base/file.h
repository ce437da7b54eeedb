/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#include "base/cleanup.h"

struct buffer;
struct strv;

/* Appends the file to the buffer. -EFBIG: that is now longer than max_size. */
int file_read(const char *path, size_t max_size, struct buffer *buffer);

/* Reads a sysfs or procfs value, without its newline. */
int file_read_value(char *value, size_t size, const char *path_format, ...) PRINTF(3, 4);
int file_read_value_at(char *value, size_t size, int directory_fd, const char *path);
int file_write_value(const char *value, const char *path_format, ...) PRINTF(2, 3);
/* The last component of a symbolic link's target. */
int file_link_name(char *name, size_t size, const char *path_format, ...) PRINTF(3, 4);
bool file_exists(const char *path_format, ...) PRINTF(1, 2);

/* Replaces the file by rename, through PATH.tmp. `durable` also makes it outlast a power cut. */
int file_replace(const char *path, const char *text, mode_t mode, bool durable);
/* A file that is not there counts as removed. */
int file_remove(const char *path);

/* Makes the parents too. The last directory gets `mode` only if it is new. */
int directory_make(const char *path, mode_t mode);
/* The names in a directory, sorted, without "." and "..". */
int directory_list(const char *path, struct strv *ret);
/* Removes a directory and the plain files in it. */
int directory_remove(const char *path);
