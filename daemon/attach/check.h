/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "attach/lease_op_state.h"

enum presence {
	CHECK_IN_PLACE,
	CHECK_ON_HOST, /* where it can be given to its workload again */
};

/* Where a leased device is. Anywhere else is an error, in words for the workload's status. */
int check_device(struct lease_op *op, struct error *error);
