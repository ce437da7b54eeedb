/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "ctl/doctor/doctor.h"

struct error;

/* Fills in the scan, the members and the RDMA mode. */
int members_gather(struct doctor *doctor, struct error *error);
void members_clear(struct doctor *doctor);

/* These leave the other pools out of account. */
bool pool_would_select(const struct pool *pool, const struct hardware *hardware);
/* -1: the pool does not say. */
int32_t pool_num_vfs_on(const struct pool *pool, const struct hardware *pf);
