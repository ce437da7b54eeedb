/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdint.h>

/* Where in the PCIe tree a device is. `root` is "" but for a constructed /sys and /proc. */

/* Returned by value. The bridges down to the device and the device, as in
 * "pci0000:40/0000:40:01.0/0000:41:00.0". Empty: unknown. */
struct pci_place {
	char path[256];
};

/* Does not block. */
struct pci_place pci_place_of_address(const char *root, const char *address);
/* For the id that a device plugin gives a device: a PCI address, NVIDIA's "GPU-UUID", or the name
 * of a DRM node. It blocks for as long as a GPU's driver takes. */
struct pci_place pci_place_of_device_id(const char *root, const char *id);

enum pci_nearness {
	PCI_APART,
	PCI_SAME_HOST_BRIDGE,
	PCI_SAME_ROOT_PORT, /* through several switches */
	PCI_SAME_SWITCH,
};

enum pci_nearness pci_place_nearness(const struct pci_place *a, const struct pci_place *b);
