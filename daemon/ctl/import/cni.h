/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>

struct import_pool;
struct json;
struct source_value;

/* From the settings of sriov-cni, and of the plugins chained to it, to those of an interface. */

/* For one plugin's config or a list's. It notes why, if not. */
bool import_cni_is_sriov(const struct source_value *config);

/* These return why the policy must not be used as it is, or NULL. */
const char *import_cni_config(const struct import_pool *pool, const char *network,
			      struct source_value *config, struct json *interface);
const char *import_cni_of_operator(const struct import_pool *pool, const char *network,
				   struct source_value *spec, struct json *interface);
