/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "attach/lease_op_state.h"

/* The VF below a leased link whose driver has one for its fast path, as on Hyper-V. The hypervisor
 * takes it away and adds another at will, and the link works without. For any other lease, and
 * while there is no VF, these do nothing. */

int paired_vf_save(const struct lease_op *op, struct baseline *baseline, struct error *error);
/* Once the link is in the workload. */
int paired_vf_follow(struct lease_op *op, struct error *error);
/* Before the link leaves, since the VF may come after it at any moment. */
int paired_vf_strip(struct lease_op *op, struct error *error);
/* Once the link is on the host. */
int paired_vf_return(struct lease_op *op, struct error *error);
int paired_vf_verify(struct lease_op *op, struct error *error);
