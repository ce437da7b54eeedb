/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/workload.h"
#include "plan/plan.h"

/* Making a workload's request. A match is made when it is admitted and for each try, so a reload
 * leaves a workload that has its devices alone. */

/* Copies a report's labels and annotations into an empty request. */
int request_fill(struct request *request, const struct workload_info *info);
/* Sets its policies from its labels. Returns what plan_match() does. */
int request_match(struct request *request, const struct config *config, const char *namespace,
		  struct plan *ret, struct error *error);
bool request_has(const struct request *request, const struct lease *lease);
