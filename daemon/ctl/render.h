/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct buffer;
struct json;

/* Text for people. Whatever comes from a result is escaped for the terminal, and running out of
 * memory sticks in the output. */

#define CTL_COLUMNS_MAX 16
#define CTL_PREFIX "vfplugctl: "

struct ctl_column {
	const char *title;
	const char *key;
};

/* Appends an array of objects as aligned columns. A column that no row has is left out, and a
 * missing cell is "-". No rows, no table. */
void ctl_render_table(struct buffer *output, const struct json *rows,
		      const struct ctl_column *columns, size_t count);

/* A string, number, boolean, or an array of those joined by commas. Else nothing. */
void ctl_render_value(struct buffer *output, const struct json *value);
/* One line: `before`, `text` if it is not NULL, and `after`. */
void ctl_render_line(struct buffer *output, const char *before, const char *text,
		     const char *after);
/* Such a line for each string of the array. */
void ctl_render_lines(struct buffer *output, const char *before, const struct json *texts,
		      const char *after);
/* Indented or on one line, with the control characters that JSON allows in strings escaped too. */
void ctl_render_json(struct buffer *output, const struct json *value, bool pretty);

/* Writes a line to stderr. */
void ctl_report(const char *prefix, const char *text);

/* The "outdated" of a result, if it has any. They "stay" or "would stay". */
void ctl_outdated_print(struct buffer *output, const struct json *result, const char *verb);

/* The tables of workloads' interfaces, which `status` and `attach` share. */

/* Appends a row for each interface of a workload of the daemon's status. Only `status` has a title.
 */
void ctl_interfaces_add(struct json *rows, const struct json *workload, const char *title);
/* One table of all, and one of those that have an RDMA device or device nodes. */
void ctl_interfaces_print(struct buffer *output, const struct json *rows);
