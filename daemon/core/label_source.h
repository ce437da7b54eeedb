/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "plan/plan.h"

struct core;
struct owner;

/* A source that knows more of labels than a workload's report had: those of its namespace, and its
 * own as they change. What it gives is borrowed until the loop turns. */

struct current_labels {
	const struct labels *labels;
	const struct labels *annotations; /* at least those that live policies read */
	uint64_t revision; /* it changes with either, and is never 0 */
};

struct label_source {
	struct namespace_labels (*of_namespace)(void *userdata, const char *name);
	/* False if they are not known, or may be out of date. Schedule the core after a change. */
	bool (*of_workload)(void *userdata, const struct owner *owner, struct current_labels *ret);
	void *userdata;
};

/* It stays the caller's, until another or NULL is set. */
void core_set_label_source(struct core *core, const struct label_source *source);
/* What is known of that namespace has changed, or with NULL of any. */
void core_namespace_changed(struct core *core, const char *name);
