/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

struct inspection;
struct workload;

/* Starts reading a workload's interfaces from the kernel. core/commands.h has the rest. */
int inspection_start(const struct workload *workload, struct inspection **ret);
