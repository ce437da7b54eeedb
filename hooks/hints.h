/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>

#include "bytes.h"
#include "slice.h"

/* What the daemon has left in files about its policies. Start from zeroes. */
struct hints {
	struct bytes keys; /* the label keys that some policy requires, one to a line */
	bool local_policies; /* some policy admits workloads outside Kubernetes */
};

/* Reads them from the runtime directory or, if they are not there, from `state_dir`, which may be
 * NULL. Finding none is no failure. */
int hints_load(struct hints *hints, const char *runtime_dir, const char *state_dir);
/* The first key of the object that some policy requires, or an absent value. */
struct slice hints_required_key(const struct hints *hints, struct slice labels);
void hints_clear(struct hints *hints);
