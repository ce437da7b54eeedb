/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/strv.h"
#include "config/config.h"

/* Which pod holds what, as far as the kubelet has told. Pure: values in, values out. */

/* A zone is a NUMA node or, for devices that have none, ZONE_ANY. */
#define ZONE_ANY NUMA_NODES_MAX
#define ZONE_COUNT (NUMA_NODES_MAX + 1)

/* What the kubelet calls a device: one slot, or one bandwidthUnit. It stands for no particular VF.
 */
struct unit {
	uint32_t zone;
	uint32_t index;
};

/* Returned by value: "numa1-7" or "any-7". The kubelet keeps these over restarts and upgrades. */
struct unit_id {
	char text[32];
};

struct unit_id unit_id(struct unit unit);
/* False if it is no id of ours. */
bool unit_parse(const char *id, struct unit *ret);
/* For qsort() and bsearch(). */
int unit_compare(const void *left, const void *right);

struct holding {
	char *resource;
	struct unit *units;
	size_t count;
};

/* A pod or, without a name, what the kubelet has just allocated to a pod that it did not name. */
struct holder {
	char *title; /* "NAMESPACE/NAME", or NULL */
	struct holding *holdings;
	size_t holding_count;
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
struct books {
	struct holder *holders;
	size_t count;
};

/* The holder is good until the next is added. NULL without memory. */
struct holder *books_add(struct books *books, const char *title);
int holder_add_unit(struct holder *holder, const char *resource, struct unit unit);
/* Sorts its units and drops the repeats. Due after the last holder_add_unit(). */
void holder_finish(struct holder *holder);

/* NULL if there is none. */
struct holder *books_find(const struct books *books, const char *title);
/* Never NULL: what it does not hold has a count of 0. The holder may be NULL. */
const struct holding *holder_holding(const struct holder *holder, const char *resource);

/* Notes an allocation. A pod that held one of the units is gone. */
int books_grant(struct books *books, const char *resource, const struct unit *units, size_t count,
		uint64_t now_usec);

/* How long a pod that is gone, and an allocation that no list shows, stay in the books. */
struct books_update {
	uint64_t asked_usec; /* when the list was asked for */
	uint64_t now_usec;
	uint64_t keep_gone_usec;
	uint64_t keep_grants_usec;
	bool partial; /* a pod that it leaves out may well be there */
};

/* Takes the pods out of the kubelet's list. Returns whether any units have come free. */
bool books_update(struct books *books, struct books *list, const struct books_update *update);
void books_clear(struct books *books);
