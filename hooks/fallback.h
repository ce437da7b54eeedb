/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"
#include "json_span.h"

/* What the daemon has left in files about its policies. Start from zeroes. */
struct fallback {
	struct buffer keys; /* the label keys that some policy requires, one to a line */
	bool local_policies; /* some policy admits workloads outside Kubernetes */
};

/* Reads them from the runtime directory or, if they are not there, from `state_dir`, which may be
 * NULL. Finding none is no failure. */
int fallback_load(struct fallback *fallback, const char *runtime_dir, const char *state_dir);
/* The first key of the object that some policy requires, or an absent value. */
struct json_span fallback_required_key(const struct fallback *fallback, struct json_span labels);
void fallback_clear(struct fallback *fallback);
