/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/workload.h"

/* The one writer of a workload's phase. It answers those who wait, and leaves the devices to the
 * reconciler. */

void workload_step(struct workload *workload, enum workload_event event);
/* Its attach has failed, in that step or in none. With `try_another`, other devices may do, and are
 * tried first. */
void workload_fail(struct workload *workload, int code, const char *step, const char *message,
		   bool try_another);
