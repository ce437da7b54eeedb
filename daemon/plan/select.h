/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct config;
struct hardware;
struct original_driver;
struct pool;

/* The first pool that selects the device, or NULL. An sriov pool selects VFs only, a
 * hostDevice pool everything but VFs, and a shared pool any link. */
const struct pool *select_pool(const struct config *config, const struct hardware *hardware);
/* The same for a device that the daemon may have changed. A VF is tried first as it was before it
 * was bound to VFIO, and a link that has a stray name is in no pool. */
const struct pool *select_pool_as_found(const struct config *config,
					const struct hardware *hardware,
					const struct original_driver *original);

/* How many VFs the config asks for on this PF, or -1 if it does not say. A pool that names the PF
 * goes before one that has only its ids. */
int32_t select_num_vfs(const struct config *config, const struct hardware *pf);
/* The largest pfMtu among the PF's pools, or 0. */
uint32_t select_pf_mtu(const struct config *config, const struct hardware *pf);
/* Whether a pool with numVfs or pfMtu has it in pfNames or rootDevices. */
bool select_names_pf(const struct config *config, const struct hardware *pf);
/* Why a PF that pools match only by its ids is left as it is, or NULL. */
const char *select_why_pf_kept(const struct config *config, const struct hardware *pf,
			       bool default_route, bool enslaved);

#define RAIL_BY_ADDRESS 0
#define RAIL_NONE UINT32_MAX

/* The place of the device's PF in its pool's list of rails, from 1. RAIL_BY_ADDRESS: the pool has
 * no list. */
uint32_t select_rail(const struct pool *pool, const struct hardware *hardware);

/* These ask one pool, whatever comes before it. */
bool pool_would_select(const struct pool *pool, const struct hardware *hardware);
int32_t pool_num_vfs_on(const struct pool *pool, const struct hardware *pf);

struct settings;

/* What the settings need of a VF's PF in this pool, as in model/driver.h. The pool may be NULL. */
unsigned select_needs(const struct pool *pool, const struct settings *settings);
