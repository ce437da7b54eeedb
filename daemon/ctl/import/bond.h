/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

struct import;
struct import_network;

/* Makes the policy of a network of bond-cni. The other networks must have theirs. */
void import_bond(struct import *import, struct import_network *network);
