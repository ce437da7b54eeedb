/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/allocator.h"

/* The operations of the slots' allocator. */

bool slots_ready(void *userdata, const struct owner *owner);
void slots_forget(void *userdata, const struct owner *owner);
/* Narrows the interfaces to the pod's NUMA nodes, and rates the candidates' nearness. -EPERM: the
 * pool requires slots, and the pod has too few. -ENOSPC: it has too few, and what is spare will not
 * do. */
int slots_constrain(void *userdata, const struct owner *owner, struct plan *plan,
		    struct candidates *candidates, struct error *error);
int slots_withhold(void *userdata, struct candidates *candidates);
