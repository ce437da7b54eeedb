/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "base/error.h"
#include "base/labels.h"
#include "plan/plan.h"

/* A call of core/calls.h that is not answered yet. It is the subject of its caller's wait. */
struct call {
	char *key;
	bool removes;

	/* Its copy of what it asks for. `named` borrows the next two. */
	struct named_policies named;
	char *policy;
	struct json *entry;
	struct labels annotations;

	unsigned tries;
	int failure; /* of the last one; the rest is set with it */
	bool try_another;
	struct error error;
};
