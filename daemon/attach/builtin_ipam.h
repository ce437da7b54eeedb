/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "attach/lease_op_state.h"

/* The step `ipam` for a lease in an address space of the built-in IPAM. The loop chooses the
 * addresses, so this pauses for it and is then applied again. */

int builtin_ipam_apply(struct lease_op *op, struct error *error);
void builtin_ipam_undo(struct lease_op *op);
