/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

struct buffer;
struct error;
struct json;
struct series;

/* The shared HCAs that have used 80% of their queue pairs or memory regions, and who holds the
 * most. The alert VfplugHcaNearlyFull goes by the same numbers. */

/* Appends entries in the shape of docs/control.md's `short_hcas`. */
void shortages_find(const struct series *series, struct json *shortages);
/* Adds `short_hcas` to the daemon's status, if there are any. It reads the metrics only if a share
 * is held. */
int shortages_add_to_status(const char *runtime_dir, struct json *status, struct error *error);
/* One of those entries as a sentence without its full stop. Not escaped. */
void shortage_describe(const struct json *shortage, struct buffer *text);
