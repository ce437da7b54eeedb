/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "metrics/scrape.h"

/* The series of docs/metrics.md. Each function is in the file of its name. */

/* What eBPF counts, per attachment. */
void collect_traffic(struct scrape *scrape);
/* What PFs and RDMA ports count. */
void collect_hardware(struct scrape *scrape);
/* What each attachment was given, and the PFs. */
void collect_links(struct scrape *scrape);
/* Pools, workloads and the daemon itself. */
void collect_daemon(struct scrape *scrape);
/* The series of metrics.sriovExporterNames, if that is on. */
void collect_exporter(struct scrape *scrape);
