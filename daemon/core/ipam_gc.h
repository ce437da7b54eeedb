/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/state.h"

/* Collects the IPAM leases that no device lease answers for: those of an earlier boot, and those
 * whose DEL failed. */

void ipam_gc_request(struct core *core);
void ipam_gc_advance(struct core *core);
uint64_t ipam_gc_del_timeout_usec(const struct core *core);
