/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "config/config.h"
#include "config/node.h"

/* The pools of a bond's legs. */

/* Where the interface's map names its pool. */
const struct node *config_pool_node(const struct interface *interface, const struct node *map);
int config_check_bond_pool(const struct interface *interface, const struct pool *pool,
			   const struct node *map, struct error *error);
