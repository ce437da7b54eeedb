/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>

#include "model/hardware.h"

struct rdma_counters;
struct rdma_device;

/* What only sysfs says about RDMA devices. A mount of sysfs shows the devices of the network
 * namespace that it was made in, whoever reads it. `sysfs` is the path of such a mount. */

/* Whether the kernel has loaded RDMA support, and its part for management datagrams. */
bool rdma_sysfs_is_loaded(const char *sysfs);
bool rdma_sysfs_has_umad(const char *sysfs);

/* Whether the PCI function has a device, in whichever namespace, or is a VF without a link whose PF
 * has one. */
bool rdma_sysfs_may_have_device(const char *sysfs, const char *address);

/* The device's PCI function. Empty if it has none, or the mount does not show it. */
void rdma_sysfs_pci(const char *sysfs, const char *name, char ret[PCI_ADDRESS_SIZE]);

/* Adds those of the port's standard counters that can be read. port_xmit_data and port_rcv_data
 * count in units of 4 bytes. Fails only for lack of memory. */
int rdma_sysfs_counters(const char *sysfs, const struct rdma_device *device,
			struct rdma_counters *counters);

/* Returns the descriptor of a read-only sysfs of the namespace. It is mounted nowhere, and ends
 * with the descriptor. */
int rdma_sysfs_open(int netns_fd);
