/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "nri_api.pb-c.h"

struct core;
struct error;

enum pod_moment {
	POD_STARTING, /* it can still be refused */
	POD_STARTED,
	POD_RUNNING, /* it has containers already */
};

/* Tells the core that the pod exists, and returns what core_workload_exists() does. A pod without a
 * network namespace of its own is not reported, and gives 0. */
int nri_pod_report(struct core *core, const Nri__Pod *pod, enum pod_moment moment,
		   struct error *error);
