/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/state.h"

/* Where a source's word that a workload exists or is gone comes in. */

/* As core_workload_exists(), but gives the workload to wait for: the sighting's own, the one whose
 * namespace it shares, or NULL. */
int admit_workload(struct core *core, const struct sighting *sighting, struct workload **ret,
		   struct error *error);
