/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/state.h"

/* Gives each PF the number of VFs that the config asks for, but never while one is in use. */

void num_vfs_advance(struct core *core, struct device *pf);
/* select_why_pf_kept(), by the last scan. */
const char *num_vfs_why_kept(const struct config *config, const struct device *pf);
/* Whether only the daemon's own binding of VFs to VFIO keeps this one's PF from being changed. */
bool num_vfs_wants_back(const struct core *core, const struct device *vf);
/* Whether the device is a VF whose PF is being changed now. */
bool num_vfs_pf_is_busy(const struct core *core, const struct device *device);
/* Whether VFs are coming or going that no scan has shown yet. */
bool num_vfs_is_changing(const struct core *core);
/* What is wrong with a PF of the pool, or NULL. */
const char *num_vfs_problem(const struct core *core, const struct pool *pool);
/* The name of a PF of the pool that must drain before it gets its VFs, or NULL. */
const char *num_vfs_awaited_pf(const struct core *core, const struct pool *pool);
