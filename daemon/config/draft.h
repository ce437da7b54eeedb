/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "config/config.h"
#include "config/node.h"

/* A config while its files are read, with the nodes that later checks point at. */
struct draft {
	struct config *config;
	struct error *error;
	/* The map of each of the config's pools and policies. */
	const struct node **pools;
	size_t pool_count;
	const struct node **policies;
	size_t policy_count;
	/* The map of each interface, of one policy after the other. */
	const struct node **interfaces;
	size_t interface_count;
	struct node **rails; /* owned: those of them that are put together from two maps */
	size_t rail_count;
	/* Every entry of pfNames and rootDevices. */
	struct draft_pf {
		struct pf_selector selector;
		size_t pool;
		const struct node *node;
	} * pfs;
	size_t pf_count;
	const struct node *dra; /* of sources, or NULL */
	const struct node *pod_labels; /* of metrics, or NULL */

	const struct labels *node_labels; /* NULL: they are not known */
	bool for_all_nodes; /* so every nodeSelector holds */
	/* Of the file that is being read. */
	bool file_has_node_selector;
	enum selection file_selection;
	const char *needs_api; /* the first key that does, or NULL */
	struct place needs_api_place;
};

int draft_warn(const struct draft *draft, const struct node *node, const char *format, ...)
	PRINTF(3, 4);

/* What needs more than one section to check. This one also holds for any one file alone: names and
 * variables are unique, and numVfs agrees. */
int draft_check_conflicts(const struct draft *draft);
/* Each interface names a pool that exists and suits it. */
int draft_check_references(const struct draft *draft);

/* node_selector.c: of the pools of one name, keeps the first that may be for this node. One that is
 * not for it stays only if a policy names it. */
int draft_settle_node_selectors(struct draft *draft);
void draft_need_api(struct draft *draft, const struct node *node, const char *key);
int draft_check_api(const struct draft *draft);

/* dra.c: says of each pool whether DRA offers it. */
int draft_settle_dra(const struct draft *draft);

/* resource.c: gives the config's prefix to each pool that has none. */
int draft_inherit_prefix(const struct draft *draft);
/* No two pools share a PCIDEVICE variable. The prefixes need not be inherited yet. */
int draft_check_variables(const struct draft *draft);
/* With sources.kubelet, each resource is valid and belongs to one pool. Without it, no pool
 * depends on one. */
int draft_check_resources(const struct draft *draft);
/* rails.c: lists the rails of each pool that has some. The references must have been checked. */
int draft_settle_rails(const struct draft *draft);
/* ranges.c: where host-local would hand out the same addresses on one VLAN under two networks. */
int draft_warn_of_overlaps(const struct draft *draft);
/* labels.c: each label's value that looks forgotten and, where pods are meant, each key and value
 * that Kubernetes would not take. */
int draft_warn_of_labels(const struct draft *draft);
/* tuning.c: whether the pool's devices can take the tuning in an interface's map. */
int draft_check_tuning(const struct draft *draft, const struct pool *pool, const struct node *map);
