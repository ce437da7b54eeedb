/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct error;
struct hardware;

bool pci_exists(const char *address);

/* These block for as long as the driver takes. */

/* The kernel changes the number only from or to 0. */
int pci_write_num_vfs(const struct hardware *pf, uint32_t num_vfs, struct error *error);

/* Unbinds the device if it is bound, and binds it to the driver, or with "" to its default one.
 * That destroys its link wherever it is, and makes a new one on the host, perhaps later. */
int pci_rebind(const char *address, const char *driver, struct error *error);
/* The same for a device that is unbound, or whose VFIO group the caller has open. With "", it may
 * end up with no driver, as a VF does whose PF has sriov_drivers_autoprobe off. */
int pci_give_back(const char *address, const char *driver, struct error *error);
/* pci_rebind() under another sysfs root. Both give -EBUSY for a device that VFIO holds and for a PF
 * with VFs, -ENODEV if there is no such network device, and -ENOENT if there is no such driver. */
int pci_rebind_under(const char *sysfs, const char *address, const char *driver,
		     struct error *error);
