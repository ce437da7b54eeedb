/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/workload.h"

struct inspection;

/* Starts reading a workload's interfaces from the kernel. core/commands.h has the rest. */
int inspection_start(const struct workload *workload, struct inspection **ret);
