/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "ctl/diagnose/diagnosis.h"

/* Runs every check on what is given, and returns the result of docs/control.md. It is NULL, or
 * incomplete, without memory. */
struct json *diagnose_workload(struct diagnosis *diagnosis);

/* Of the current interface. Each reports causes before their effects. */
void diagnose_link(struct diagnosis *diagnosis);
void diagnose_rdma(struct diagnosis *diagnosis);
void diagnose_traffic(struct diagnosis *diagnosis);
/* What of RDMA belongs to no one interface. */
void diagnose_rdma_workload(struct diagnosis *diagnosis);
