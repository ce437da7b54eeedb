/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "kernel/link/link.h"
#include "model/hardware.h"
#include "base/array.h"

#define PCI_SYSFS "/sys"
/* Takes the sysfs root and an address. */
#define PCI_DEVICE_PATH "%s/bus/pci/devices/%s"

/* What sysfs says about a PCI function. It is the same in every network namespace, and reading it
 * takes no lock that a driver can hold. */
struct pci_function {
	char address[PCI_ADDRESS_SIZE];
	uint16_t vendor;
	uint16_t device;
	char driver[DRIVER_NAME_SIZE]; /* empty: unbound */
	char link_parent[LINK_PARENT_SIZE]; /* what its links name as their parent */
	int32_t numa_node; /* -1: unknown */
	char pf[PCI_ADDRESS_SIZE]; /* empty: it is not a VF */
	uint32_t vf_index;
	uint16_t vf_device; /* of a PF */
	uint32_t total_vfs;
	uint32_t num_vfs;
	bool autoprobe_off; /* of a PF: its new VFs get no driver */
	bool switchdev; /* not in sysfs: for the caller to fill in */
};

struct pci_functions {
	struct pci_function *items; /* by address; grows through ARRAY_ADD */
	size_t count;
};

/* Whether the text is an address as the kernel writes it. */
bool pci_function_is_address(const char *text);
/* vfio-pci, or a vendor's variant of it. */
bool vfio_is_driver(const char *driver);

/* -ENODEV: it is not there, is half added or half removed, or is no network function. */
int pci_function_read(const char *sysfs, const char *address, struct pci_function *ret);
/* Every network function. Those that vanish meanwhile are left out. */
int pci_functions_read(const char *sysfs, struct pci_functions *ret);
const struct pci_function *pci_functions_find(const struct pci_functions *functions,
					      const char *address);
DEFINE_LIST_CLEAR(pci_functions)
