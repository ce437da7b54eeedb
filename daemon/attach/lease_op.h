/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "attach/lease_op_state.h"

/* Moving one device into a workload or back, on a worker. It touches nothing but its struct, the
 * lease's files and the kernel. */

/* An attach and a release do not wait for an IPAM plugin. They set `ipam_call` and return
 * -EINPROGRESS. The caller runs that or gives it up, clears it, and calls them again. Only an
 * attach fails with its call. For the built-in IPAM, an attach pauses likewise with GRANT_AWAITED.
 */

/* After a failure the lease is still to be released, unless it has no baseline. */
int lease_op_attach(struct lease_op *op, struct error *error);

/* Succeeds once the device reads back as its baseline, or is gone, and removes the lease. */
int lease_op_release(struct lease_op *op, struct error *error);

/* Succeeds if the link is in its workload, after putting it back if it has turned up on the host.
 */
int lease_op_check(struct lease_op *op, struct error *error);

void lease_op_free(struct lease_op **pointer);
