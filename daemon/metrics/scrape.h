/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdint.h>

#include "base/buffer.h"
#include "core/view.h"
#include "counters/bpf_counters.h"
#include "counters/hw_counters.h"

/* The Prometheus text format. A scrape is mostly these calls, so they format nothing by printf. */

/* Appends to a list of labels. One with an empty value is left out, which means the same. */
void exposition_label(struct buffer *labels, const char *name, const char *value);
void exposition_label_number(struct buffer *labels, const char *name, uint64_t value);

/* One answer to /metrics, while it is written. Nothing here blocks.
 *
 * A metric is a row in the table of one collect_*.c, the function that the row names, and a row of
 * docs/metrics.md. */

/* A device that has series. It is read once, and written metric by metric. */
struct row {
	struct device_view device;
	struct buffer labels;
	struct hw_reading hw;
	union {
		struct bpf_reading bpf; /* of an attachment */
		struct vf_counters vf; /* for the exporter's series */
		struct rdma_faults_reading *faults; /* large, so it is the collector's own */
	};
};

/* Start from zeroes. */
struct rows {
	struct row *items;
	size_t count;
};

struct scrape {
	const struct core *core;
	struct bpf_counters *bpf;
	struct hw_counters *hw;
	struct buffer *out;

	struct rows attachments; /* each with the labels that all of its series have */
	const struct metric *metric; /* that is being written */
	bool described;
};

struct metric {
	const char *name;
	const char *type;
	const char *help;
	void (*once)(struct scrape *scrape); /* either this, */
	void (*each)(struct scrape *scrape, const struct row *row); /* or this */
	size_t which; /* tells apart the metrics that share a function */
};

/* For a scrape that has its first four fields set: fills `attachments`, to clear after. */
void scrape_begin(struct scrape *scrape);
/* NULL without memory, and the scrape has failed then. */
struct row *scrape_new_row(struct scrape *scrape, struct rows *rows,
			   const struct device_view *device);
void scrape_rows_clear(struct rows *rows);

#define SCRAPE_WRITE(scrape, metrics, rows) scrape_write(scrape, metrics, ARRAY_SIZE(metrics), rows)
void scrape_write(struct scrape *scrape, const struct metric *metrics, size_t count,
		  const struct rows *rows);

/* For a metric's function. A metric is described before its first sample, and without one only if
 * it asks to be. `labels` may be NULL. */
void scrape_describe(struct scrape *scrape);
void scrape_add(struct scrape *scrape, const struct buffer *labels, uint64_t value);
/* With one more label. */
void scrape_add_with(struct scrape *scrape, const struct buffer *labels, const char *name,
		     const char *text, uint64_t value);
/* Of a histogram: "_bucket" with its bound, or "_sum" or "_count" with NULL. */
void scrape_add_part(struct scrape *scrape, const char *suffix, const struct buffer *labels,
		     const char *bound, uint64_t value);

/* The series of docs/metrics.md. Each function is in the file of its name. */

/* What eBPF counts, per attachment. */
void collect_traffic(struct scrape *scrape);
/* What PFs and RDMA ports count. */
void collect_hardware(struct scrape *scrape);
/* What the probes on the RDMA core count. */
void collect_rdma_faults(struct scrape *scrape);
/* What each attachment was given, and the PFs. */
void collect_links(struct scrape *scrape);
void collect_bonds(struct scrape *scrape);
/* The ranges of the built-in IPAM. */
void collect_addresses(struct scrape *scrape);
/* Pools, workloads and the daemon itself. */
void collect_daemon(struct scrape *scrape);
/* The series of metrics.sriovExporterNames, if that is on. */
void collect_exporter(struct scrape *scrape);
