/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>

#include "nri_api.pb-c.h"

struct core;
struct error;

/* Tells the core that the pod exists, and returns 1 if it is to have devices. A pod without a
 * network namespace of its own is not reported, and gives 0. `container` is one that is being
 * created, or NULL. `late`: the pod has containers already. */
int nri_pod_report(struct core *core, const Nri__Pod *pod, const Nri__Container *container,
		   bool late, struct error *error);
/* Logs the error of a report that nobody is answered with. */
void nri_pod_log(const Nri__Pod *pod, int priority, const struct error *error);

/* When the pod's network namespace was made, or 0. NRI itself does not tell a pod's age. */
uint64_t nri_pod_created_nsec(const Nri__Pod *pod);
