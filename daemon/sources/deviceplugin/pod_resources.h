/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "sources/deviceplugin/units.h"

/* Which pod holds what, as far as the kubelet has told. Pure: values in, values out. */

/* A pod or, without a name, what the kubelet has just allocated to a pod that it did not name. */
struct pod {
	char *title; /* "NAMESPACE/NAME", or NULL */
	struct unit_lists allocations; /* each sorted */
	char *cpus; /* a list of its dedicated ones, or NULL */
	/* The NUMA nodes of its dedicated CPUs, its pinned memory and its other devices. */
	uint64_t cpu_nodes;
	uint64_t memory_nodes;
	uint64_t device_nodes;
	struct strv device_ids; /* of other plugins */
	/* Without a name: when it was allocated. */
	uint64_t granted_usec;
	/* When the kubelet was first seen to have dropped it; 0: it has not. */
	uint64_t gone_usec;
};

/* Start from zeroes. */
struct pod_resources {
	struct pod *items;
	size_t count;
};

/* The pod is good until the next is added. NULL without memory. */
struct pod *pod_resources_add(struct pod_resources *pods, const char *title);
/* NULL if there is none. */
struct pod *pod_resources_find(const struct pod_resources *pods, const char *title);
/* Never NULL: what it does not hold has a count of 0. The pod may be NULL. */
const struct unit_list *pod_allocation(const struct pod *pod, const char *resource);

/* Notes an allocation. A pod that held one of the units is gone. */
int pod_resources_grant(struct pod_resources *pods, const char *resource, const struct unit *units,
			size_t count, uint64_t now_usec);

/* How long a pod that is gone, and an allocation that no list shows, are remembered. */
struct pod_list_info {
	uint64_t asked_usec; /* when the list was asked for */
	uint64_t now_usec;
	uint64_t keep_gone_usec;
	uint64_t keep_grants_usec;
	bool partial; /* a pod that it leaves out may well be there */
};

/* Takes the pods out of the kubelet's list. Returns whether any units have come free. */
bool pod_resources_update(struct pod_resources *pods, struct pod_resources *list,
			  const struct pod_list_info *update);
void pod_resources_clear(struct pod_resources *pods);
