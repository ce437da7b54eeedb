/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/state.h"

/* Collects the IPAM leases that no device lease answers for: those of an earlier boot, and those
 * whose DEL failed. */

void debts_request(struct core *core);
void debts_advance(struct core *core);
uint64_t debts_del_timeout_usec(const struct core *core);
