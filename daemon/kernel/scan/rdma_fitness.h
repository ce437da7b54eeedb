/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "kernel/scan/device_info.h"

/* Why a scanned device cannot be lent with its RDMA device or, if that is not `wanted`, without it.
 * NULL if it can. No system calls. */

#define RDMA_ENSLAVED_REASON "its link is enslaved; select the master"

const char *rdma_unfit_reason(const struct device_info *info, bool wanted, enum rdma_mode mode);
/* Only the reasons that loading a module would not end. */
const char *rdma_misfit_reason(const struct device_info *info, bool wanted, enum rdma_mode mode);
