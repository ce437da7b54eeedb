/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stddef.h>

#include "config/config.h"

struct node;

/* A config while its files are read, with the nodes that later checks point at. */
struct draft {
	struct config *config;
	/* The map of each of the config's pools and policies. */
	const struct node **pools;
	size_t pool_count;
	const struct node **policies;
	size_t policy_count;
	/* Every entry of pfNames and rootDevices. */
	struct draft_pf {
		struct pf_selector selector;
		size_t pool;
		const struct node *node;
	} * pfs;
	size_t pf_count;
	const struct node *pod_labels; /* of metrics, or NULL */
};

/* Names are unique, and numVfs agrees. This also holds for any one file alone. */
int draft_check_conflicts(const struct draft *draft, struct error *error);
/* Each interface names a pool that exists and suits it. */
int draft_check_references(const struct draft *draft, struct error *error);
/* Frees the config too, unless it was taken. */
void draft_clear(struct draft *draft);
