/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "ctl/import/pool.h"

struct import_network;

/* Finds the pool of a network, or makes one for the device that it names. That moves the pools. */
void import_bind(struct import *import, struct import_network *network);
/* After the last network: settles the shared resources that had several HCAs. */
void import_bind_rest(struct import *import);
/* The name of a pool with just that device. */
const char *import_bind_device(struct import *import, const struct source_value *device,
			       enum selector selector, const char *name);
