/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/state.h"

/* Raises a PF's MTU to its pools' pfMtu, and lowers it again once they ask for less and none of its
 * VFs is leased. An MTU that someone else has set since is never lowered. */

void pf_mtu_advance(struct core *core, struct device *pf);
/* Whether any is being changed, or is about to be. */
bool pf_mtu_is_changing(const struct core *core);
/* Why a VF's PF lacks the MTU that its pool promises, or NULL. */
const char *pf_mtu_reason(const struct core *core, const struct device *vf);
