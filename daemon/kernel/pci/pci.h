/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct error;

bool pci_exists(const char *address);

/* These block for as long as the driver takes. */

/* Brings the PF's link up, and goes through 0 if it has another number of VFs. -EBUSY: that would
 * remove a VF that is in use, which the error names. */
int pci_set_num_vfs(const char *pf_address, uint32_t num_vfs, struct error *error);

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
