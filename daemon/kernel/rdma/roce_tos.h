/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdint.h>

struct error;
struct rdma_device;

/* The traffic class of a port's rdma_cm connections that choose none. The kernel keeps it in
 * configfs, by the device's name, and forgets it when the device changes namespace. These block.
 * -ENOENT: the kernel has no such setting, or has not loaded rdma_cm.
 * -ENXIO: rdma_cm lacks the device, as it does for a moment after netlink first lists it. */

int roce_tos_read(const struct rdma_device *device, uint32_t *ret, struct error *error);
int roce_tos_write(const struct rdma_device *device, uint32_t tos, struct error *error);
