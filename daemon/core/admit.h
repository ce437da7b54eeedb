/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/state.h"

/* Where a source's word that a workload exists or is gone comes in. */

/* As core_workload_add(), but gives the workload to wait for: the report's own, the one whose
 * namespace it shares, or NULL. */
int admit_workload(struct core *core, const struct workload_info *info, struct workload **ret,
		   struct error *error);
