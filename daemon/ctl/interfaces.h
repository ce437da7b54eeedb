/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

struct buffer;
struct json;

/* The tables of workloads' interfaces, which `status` and `attach` share. */

/* Appends a row for each interface of a workload of the daemon's status. Only `status` has a title.
 */
void ctl_interfaces_add(struct json *rows, const struct json *workload, const char *title);
/* One table of all, and one of those that have an RDMA device or device nodes. */
void ctl_interfaces_print(struct buffer *output, const struct json *rows);
