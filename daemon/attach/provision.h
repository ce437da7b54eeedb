/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "kernel/scan/scan.h"
#include "store/original_driver.h"

struct paths;

/* The work of core/provision.h, on a worker. */

enum provision_kind {
	PROVISION_NONE,
	PROVISION_BIND,
	PROVISION_UNBIND,
	PROVISION_GUID,
};

struct provision {
	enum provision_kind kind;
	const struct paths *paths;
	char id[DEVICE_ID_SIZE];
	bool allow_no_iommu;
	struct original_driver original_driver; /* kept up to date */
	bool scanned; /* afterwards */
	struct device_info info;
};

int provision_run(struct provision *provision, struct error *error);

/* Brings the PF's link up, and goes through 0 if it has another number of VFs. -EBUSY: that would
 * remove a VF that is in use, which the error names. */
int provision_num_vfs(const char *pf_address, uint32_t num_vfs, struct error *error);
/* Stores the change, makes it, and removes the file again if that was back to the original.
 * `stored` is kept as the file is. */
int provision_mtu(const struct paths *paths, const char *pf_address,
		  const struct mtu_change *change, struct mtu_change *stored, struct error *error);
