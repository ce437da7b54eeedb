/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

struct value;

/* Stores the map as JSON text in a char *. An empty map leaves it NULL. */
int config_read_ipam(const struct value *value, void *target);
