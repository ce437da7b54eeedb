/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

struct import;
struct source_value;

/* The spec of a SriovNetworkNodePolicy. `namespace` is the operator's, or NULL. */
void import_node_policy(struct import *import, const struct source_value *spec,
			const char *namespace);
