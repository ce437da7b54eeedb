/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

struct buffer;
struct core;

/* The series of docs/metrics.md. Nothing here blocks. */

/* collect_traffic.c: per attachment. */
void collect_traffic(const struct core *core, struct buffer *out);
/* collect_daemon.c: pools, workloads and the daemon itself. */
void collect_daemon(const struct core *core, struct buffer *out);
