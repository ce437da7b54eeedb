/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "ctl/doctor/doctor.h"

struct error;

/* Fills in the scan, the members and the RDMA mode. */
int members_gather(struct doctor *doctor, struct error *error);
void members_clear(struct doctor *doctor);
