/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "config/config.h"

/* The devices that the kubelet knows of, in a list for each resource. */

/* A zone is a NUMA node or, for devices that have none, ZONE_ANY. */
#define ZONE_ANY NUMA_NODES_MAX
#define ZONE_COUNT (NUMA_NODES_MAX + 1)

/* What the kubelet calls a device: one slot, or one bandwidthUnit. It stands for no particular VF.
 */
struct unit {
	uint32_t zone;
	uint32_t index;
	/* These two are for what is advertised, and no part of its id. */
	bool healthy;
	bool held;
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

struct unit_list {
	char *resource;
	struct unit *units;
	size_t count;
	size_t sorted; /* that many of the first are in order, and each there once */
	bool cut; /* at a limit */
};

/* Drops the repeats too. */
void unit_list_sort(struct unit_list *list);
/* Among the sorted ones. NULL if it is not there. */
struct unit *unit_list_find(const struct unit_list *list, const struct unit *unit);
/* Adds how many it has in each zone. */
void unit_list_count_zones(const struct unit_list *list, uint64_t zones[ZONE_COUNT]);
void unit_list_clear(struct unit_list *list);

/* Start from zeroes. */
struct unit_lists {
	struct unit_list *items;
	size_t count;
};

/* NULL if there is none. */
struct unit_list *unit_lists_find(const struct unit_lists *lists, const char *resource);
/* Adds an empty one if there is none. NULL without memory. */
struct unit_list *unit_lists_get(struct unit_lists *lists, const char *resource);
int unit_lists_add(struct unit_lists *lists, const char *resource, struct unit unit);
void unit_lists_clear(struct unit_lists *lists);
