/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct addressing;
struct error;
struct netlink;
struct settings;

/* The routes and rules of a link inside a workload. Each call can be repeated. No other link's
 * route is ever changed, so it does not matter whether the primary interface comes before or after,
 * and there is nothing to restore. */
struct pod_routing {
	struct netlink *netlink;
	int ifindex;
	uint32_t position; /* among the workload's interfaces; numbers its tables and rules */
	const struct settings *settings;
	const struct addressing *assigned;
};

/* pod_tables.c: which route goes where. These make no system calls. */

/* Removes the routes that the link has no address for. */
void pod_routes_prune(struct addressing *addressing);
/* With source routing, the table of the address with that index. */
uint32_t pod_source_table(const struct pod_routing *routing, size_t index);
/* Appends each route as the kernel is to have it: with its table, and on-link if it has no `via`.
 * Clear the list after a failure too. */
int pod_tables_list(const struct pod_routing *routing, struct addressing *list);

/* pod_routes.c. The routes leave with the link. */
int pod_routes_add(const struct pod_routing *routing, struct error *error);
/* Appends the on-link routes of source routing's tables, each with its source as `to`. */
int pod_subnets_list(const struct pod_routing *routing, struct addressing *list);

/* pod_rules.c. The rules would outlive it. Removing them needs only the position and settings. */
int pod_rules_add(const struct pod_routing *routing, struct error *error);
int pod_rules_remove(const struct pod_routing *routing, struct error *error);
