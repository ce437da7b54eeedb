/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "base/clock.h"
#include "core/allocator.h"
#include "core/view.h"
#include "kernel/pci/pci_place.h"
#include "sources/deviceplugin/advertisement.h"

/* The device plugin's allocator: what each pool advertises as slots and bandwidth, which pod holds
 * what, and what that means for a workload's choice of devices. */

struct slots {
	/* The caller sets these four, and zeroes the rest. */
	struct core *core;
	const char *root; /* above /sys and /proc; "" but in tests */
	/* Has the kubelet asked for its pods, later and by a call that has not begun yet. */
	void (*ask)(void *userdata);
	void *userdata;

	struct allocator allocator;
	uint64_t opened_usec;
	struct pod_resources pods;
	/* When the last call that succeeded began, and the last that failed. 0: there was none. */
	uint64_t listed_usec;
	uint64_t failed_usec;
	struct error failure;
	struct unit_lists known; /* from the checkpoint */
	uint64_t known_until_usec;
	LIST_HEAD(, pod_lookup) lookups;
};

/* Adds the allocator to the core. */
void slots_open(struct slots *slots, const struct source_type *source);
void slots_close(struct slots *slots);

/* The outcome of a call that began at `asked_usec`. The list is left empty. With `partial`, no
 * pod is taken to have gone for not being in it. */
void slots_listed(struct slots *slots, struct pod_resources *list, bool partial,
		  uint64_t asked_usec);
void slots_list_failed(struct slots *slots, const char *why, uint64_t asked_usec);

/* A kubelet has started, `age_usec` ago, and this is what it last knew. `known` is left empty. */
void slots_kubelet_started(struct slots *slots, struct unit_lists *known, uint64_t age_usec);

/* -EAGAIN: the first list of pods is about to come, and without it their devices would count as
 * held without slots. Clear the lists after a failure too. */
int slots_advertise(struct slots *slots, struct unit_lists *lists);
/* The kubelet gives these to a container. -ENOSPC: what was behind them has gone meanwhile. */
int slots_grant(struct slots *slots, const char *resource, const struct unit *units, size_t count,
		struct error *error);

/* NULL unless the kubelet lists it. The units of one that it has dropped may be another pod's. */
const struct pod *slots_live_pod(const struct slots *slots, const struct owner *owner);
/* Fills a zeroed usage. With `foresee`, the devices in pods that the kubelet has dropped count as
 * being released. */
int slots_usage(const struct slots *slots, const struct candidates *candidates, bool foresee,
		struct usage *usage);

/* pod_lookup.c: finds out what a workload holds. It has one for as long as it is planning. */
struct pod_lookup {
	LIST_ENTRY(pod_lookup) link;
	const struct owner *owner;
	uint64_t asked_usec; /* a list must have been asked for since */
	uint64_t deadline_usec;
	bool settled;
	struct error unknown; /* why what it holds is not known; empty if it is */

	struct search *search; /* running, for the places of its other devices */
	bool searched;
	struct pci_place *places;
	size_t place_count;
};

struct pod_lookup *slots_lookup(const struct slots *slots, const struct owner *owner);
bool slots_ready(void *userdata, const struct owner *owner);
void slots_forget(void *userdata, const struct owner *owner);

/* constrain.c: narrows the interfaces to the pod's NUMA nodes, and rates the candidates' nearness.
 * -EPERM: the pool requires a request, and the pod holds too little. -ENOSPC: it holds too little,
 * and what is spare will not do. */
int slots_constrain(void *userdata, const struct owner *owner, struct plan *plan,
		    struct candidates *candidates, struct error *error);
int slots_withhold(void *userdata, struct candidates *candidates);
