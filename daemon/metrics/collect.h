/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

struct buffer;
struct core;
struct loop;

/* The series of docs/metrics.md. Nothing here blocks. */
struct collector;

int collector_new(struct loop *loop, const struct core *core, struct collector **ret);
/* Only when the core is idle. */
void collector_free(struct collector **collector);
void collector_render(struct collector *collector, struct buffer *out);

/* collect_traffic.c: what eBPF counts, per attachment. */
void collect_traffic(const struct core *core, struct buffer *out);
/* collect_daemon.c: pools, workloads and the daemon itself. */
void collect_daemon(const struct core *core, struct buffer *out);
