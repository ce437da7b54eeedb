/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>

struct draft;
struct error;
struct value;

/* The names that a pool goes by outside vfplug: its Kubernetes resources and its variables. */

/* char *: a domain that Kubernetes takes for an extended resource. */
int config_read_resource_prefix(const struct value *value, void *target);
/* Gives the config's prefix to each pool that has none. Call it once all files are read. */
int resource_inherit_prefix(struct draft *draft, struct error *error);
/* No two pools share a PCIDEVICE variable. The prefixes need not be inherited yet. */
int resource_check_variables(const struct draft *draft, struct error *error);
/* With sources.kubelet, each resource is valid and belongs to one pool. Without it, no pool
 * depends on one. */
int resource_check_names(const struct draft *draft, struct error *error);

/* In lower case, as Kubernetes takes one before the slash of a name. */
bool config_is_domain(const char *text);
