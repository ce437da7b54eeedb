/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

struct import;
struct source_value;

/* The spec of a SriovNetworkNodePolicy. `prefix` is the operator's. */
void import_node_policy(struct import *import, struct source_value *spec, const char *prefix);
