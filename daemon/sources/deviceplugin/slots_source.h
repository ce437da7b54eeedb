/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/core.h"
#include "sources/deviceplugin/advertisement.h"

struct slots;

/* What the sources tell the slots, and ask of them. */

/* The callbacks must not call back into the core. */
struct slots_source {
	/* The kubelet is to be asked for its pods, by a call that has not begun yet. */
	void (*list_wanted)(void *userdata);
	/* The offers may have changed. */
	void (*changed)(void *userdata);
	void *userdata;
};

/* Adds an allocator to the core. The source is borrowed. */
int slots_new(struct core *core, const struct slots_source *source, struct slots **ret);
void slots_free(struct slots **pointer);

/* The outcome of a call that began at `asked_usec`. The list is left empty. With `partial`, no
 * pod is taken to have gone for not being in it. */
void slots_listed(struct slots *slots, struct books *list, bool partial, uint64_t asked_usec);
void slots_list_failed(struct slots *slots, const char *why, uint64_t asked_usec);

/* A kubelet has started, `age_usec` ago, and this is what it last knew. `known` is left empty. */
void slots_kubelet_started(struct slots *slots, struct offers *known, uint64_t age_usec);

/* -EAGAIN: the first list is about to come, and without it what pods hold would count as held
 * outside the books. */
int slots_offer(struct slots *slots, struct offers *ret);
/* The kubelet gives these to a container. -ENOSPC: what was behind them has gone meanwhile. */
int slots_grant(struct slots *slots, const char *resource, const struct unit *units, size_t count,
		struct error *error);
