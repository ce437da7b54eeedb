/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "model/settings.h"

/* Questions about the routes of one interface, whoever wrote them. */

/* The tables that vfplug fills. A link's is the first plus its position in the workload, and its
 * further subnets have that plus a multiple of the first. */
#define ROUTE_TABLE_PREFERRED 999U
#define ROUTE_TABLE_FIRST_LINK 1000U

/* Why no kernel would take the route or honour it, or NULL. It follows "the route to X". */
const char *route_fault(const struct route *route);
/* A default route that names no table. */
bool route_is_default(const struct route *route);
/* What the kernel makes of the metric: none is 0 for IPv4, and 1024 for IPv6. */
uint32_t route_metric(const struct route *route);
/* Whether its metric is above that of a route without one, such as the primary interface's. */
bool route_is_standby(const struct route *route);

bool addressing_has_family(const struct addressing *addressing, uint8_t family);
bool addressing_has_default(const struct addressing *addressing, uint8_t family);
/* The family's preferred route with the lowest metric, or NULL. */
const struct route *addressing_preferred(const struct addressing *addressing, uint8_t family);
int addressing_add_route(struct addressing *addressing, const struct route *route);
/* Removes the routes of a family that it has no address of. */
void addressing_drop_other_family(struct addressing *addressing);
/* Removes the default routes of each family for which the policy has one. */
void addressing_drop_replaced(struct addressing *addressing, const struct addressing *policy);
