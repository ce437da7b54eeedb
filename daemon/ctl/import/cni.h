/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

struct import;
struct import_network;

/* From the settings of a network's plugin, and of those chained to it, to its policy's interface.
 */
void import_cni(struct import *import, struct import_network *network);
