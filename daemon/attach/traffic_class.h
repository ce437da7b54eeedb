/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "store/lease.h"

/* An interface's trafficClass, for programs that connect through rdma_cm. The setting is the whole
 * port's, so this is not for shares. A move forgets it, so both changes come after theirs. */

int traffic_class_save(const struct lease *lease, struct baseline *baseline, struct error *error);
/* -ENXIO from these two: rdma_cm has not heard of the new device yet. */
int traffic_class_apply(const struct lease *lease, struct error *error);
int traffic_class_restore(const struct lease *lease, struct error *error);
