/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

struct accounts;
struct attachment;
struct buffer;
struct core;
struct loop;
struct roster;
struct traffic;

/* The series of docs/metrics.md. Nothing here blocks. */
struct collector;

/* It becomes the core's observer. */
int collector_new(struct loop *loop, struct core *core, struct collector **ret);
/* Only when the loop has ended. */
void collector_free(struct collector **collector);
void collector_render(struct collector *collector, struct buffer *out);

/* collect_traffic.c: what eBPF counts, per attachment. */
void collect_traffic(const struct core *core, struct buffer *out);
/* Its bytes and packets since the attach, or an error if they are not counted. */
int collect_traffic_totals(const struct attachment *attachment, struct traffic *ret);
/* collect_hardware.c: what PFs and RDMA ports count. */
void collect_hardware(const struct core *core, const struct accounts *accounts,
		      const struct roster *roster, struct buffer *out);
/* collect_exporter.c: the series of metrics.sriovExporterNames. */
void collect_exporter(const struct core *core, const struct accounts *accounts,
		      const struct roster *roster, struct buffer *out);
/* collect_links.c: what each attachment was given, and the PFs. */
void collect_links(const struct core *core, const struct roster *roster, struct buffer *out);
/* collect_daemon.c: pools, workloads and the daemon itself. */
void collect_daemon(const struct core *core, struct buffer *out);
