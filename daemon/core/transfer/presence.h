/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/transfer/transfer.h"

enum presence {
	PRESENCE_IN_PLACE,
	PRESENCE_ON_HOST, /* where it can be given to its workload again */
};

/* Where a lent device is. Anywhere else is an error, in words for the workload's status. */
int presence_check(struct transfer *transfer, struct error *error);
