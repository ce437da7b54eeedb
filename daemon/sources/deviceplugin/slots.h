/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/device.h"

/* The kubelet's books: what each pool offers as slots and bandwidth, and which pod holds what. */

/* Whether all that planning needs to know of the workload is in. If not, it is asked for, and the
 * core is scheduled when it comes. */
bool slots_are_known(struct workload *workload);

/* Before plan_choose(): narrows the wants to the pod's NUMA nodes, rates the candidates' nearness,
 * and withholds what is promised to the holders of slots. -EPERM: the pool wants slots, and the pod
 * has too few. -ENOSPC: it has too few, and what is spare will not do. */
int slots_constrain(const struct core *core, const struct workload *workload, struct plan *plan,
		    struct candidates *candidates, struct error *error);

/* For a dry run: withholds as from a workload that holds nothing. */
int slots_withhold(const struct core *core, struct candidates *candidates);

/* At the end of each pass of the reconciler. */
void slots_advance(struct core *core);
/* Before a workload is freed. */
void slots_forget(struct workload *workload);
void slots_clear(struct core *core);
