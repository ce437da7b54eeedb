/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "kernel/pci/pci_function.h"

struct error;

/* PCI functions for user-space drivers. The calls that take an error block. */

#define VFIO_DRIVER "vfio-pci"

struct vfio_group {
	int32_t number; /* -1: the function has none, since there is no IOMMU */
	bool made_up; /* by VFIO's no-IOMMU mode: it has a node, isolates nothing, and counts as
			 none */
	char companion[PCI_ADDRESS_SIZE]; /* another function in it that is no bridge, or empty */
	struct device_node node; /* there while VFIO has the function */
};

/* From sysfs, without a driver's lock. -ENODEV: there is no such function. */
int vfio_group_read(const char *address, struct vfio_group *ret);

/* Whether the group isolates the function. The error says what to do about it. It makes no system
 * call. -EOPNOTSUPP: there is no IOMMU. -EXDEV: the group has a companion. */
int vfio_group_check(const char *address, const struct vfio_group *group, bool allow_no_iommu,
		     struct error *error);
/* -EOPNOTSUPP: the kernel's no-IOMMU mode is off. That is the host's to decide. */
int vfio_no_iommu_check(const char *sysfs, struct error *error);

/* Binds the function to vfio-pci, unless VFIO has it, and reads its group's node. Refuses,
 * with what to do about it, if there is no IOMMU, the group has a companion or the module is not
 * loaded, and then leaves the function as it was. Repeating it finishes an interrupted call. */
int vfio_bind(const char *address, bool allow_no_iommu, struct vfio_group *ret,
	      struct error *error);
/* Gives it back to that driver, or with "" to its default one. A function that another driver has
 * is left with it. -EBUSY: its group is open, be it by the caller. */
int vfio_unbind(const char *address, const char *driver, struct error *error);

/* Opens the function's group, which keeps everyone else out until the descriptor is closed.
 * -EBUSY: it is open already, and the error names a process if one can be found.
 * -ENODEV: VFIO does not have the function. */
int vfio_seize(const char *address, struct error *error);
/* A function-level reset. A function that has none counts as reset. */
int vfio_reset(const char *address, struct error *error);

/* The same under another sysfs root. */
int vfio_group_read_under(const char *sysfs, const char *address, struct vfio_group *ret);
int vfio_bind_under(const char *sysfs, const char *address, bool allow_no_iommu,
		    struct vfio_group *ret, struct error *error);
int vfio_reset_under(const char *sysfs, const char *address, struct error *error);
/* Returns -EBUSY, with a process that has the path open. It looks through every process. */
int vfio_explain_busy(const char *path, struct error *error);

/* The nodes that have fixed numbers. */
extern const struct device_node vfio_container_node, vhost_net_node, tun_node;
