/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/device.h"

/* The kubelet's books: what each pool offers as slots and bandwidth, and which pod holds what. */

/* Whether all that planning needs to know of the workload is in. If not, it is asked for, and the
 * core is poked when it comes. */
bool slots_are_known(struct workload *workload);

/* Before plan_choose(): narrows the wants to the pod's NUMA nodes, rates the candidates' nearness,
 * and withholds what is promised to the holders of slots. -EPERM: the pool wants a slot, and the
 * workload has none. Without a workload, for a dry run, it withholds as from one that has none. */
int slots_constrain(const struct core *core, const struct workload *workload, struct plan *plan,
		    struct candidates *candidates, struct error *error);

/* At the end of each pass of the reconciler. */
void slots_advance(struct core *core);
/* Before a workload is freed. */
void slots_forget(struct workload *workload);
void slots_clear(struct core *core);
