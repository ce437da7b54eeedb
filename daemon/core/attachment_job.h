/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stddef.h>

struct core;
struct device;

/* Starts the job that the device's attachment needs, if any. Its result makes the next state. */
void attachment_advance(struct device *device);
/* The attaches and releases that run or wait for a worker, without those paused for IPAM. */
size_t attachment_jobs_count(const struct core *core);
