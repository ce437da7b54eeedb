/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdint.h>

struct config;
struct hardware;
struct pool;

/* The first pool that selects the device, or NULL. An sriov pool selects VFs only, a
 * hostDevice pool everything but VFs, and a shared pool any link. */
const struct pool *select_pool(const struct config *config, const struct hardware *hardware);

/* How many VFs the config wants on this PF, or -1 if it does not say. */
int32_t select_num_vfs(const struct config *config, const struct hardware *pf);
