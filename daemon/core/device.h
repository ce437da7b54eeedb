/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/state.h"
#include "model/states.h"
#include "store/original_driver.h"

enum device_lease {
	DEVICE_UNLEASED,
	DEVICE_LEASED, /* it has an attachment, whose state says the rest */
	DEVICE_LEASE_LOST, /* its lease could not be read, so it is quarantined */
};

struct device {
	char id[DEVICE_ID_SIZE];
	struct device_info info;
	bool present; /* in the last scan */
	const struct pool *pool; /* by the config; a leased device counts in its lease's */
	/* Set for a share, which has a copy of that HCA's info. The HCA is never leased. */
	char share_of[DEVICE_ID_SIZE];
	bool past_limit; /* of the number of devices in pools */
	uint64_t stale_through; /* scans up to this one began before our last change to it */
	uint64_t settling_until_usec; /* it is new: its link, or udev's work, may be yet to come */

	struct attachment *attachment; /* its lease */
	struct attachment *next; /* reserved for when that has been released */
	bool busy; /* with a job that is not its attachment's */

	/* Of DEVICE_LEASE_LOST. Only core/repair.c writes these. */
	char *lease_error;
	uint64_t lease_error_cookie;
	bool repair_wanted;
	uint64_t lease_error_check_usec;

	/* Of a VF: see core/provision.h. */
	struct original_driver original_driver;
	char *provision_error;
	uint64_t provision_retry_usec;
	uint64_t provision_backoff_usec;
	bool guid_tried;

	/* Of a PF. */
	struct pf_carrier {
		bool off;
		bool was_off; /* when it was last looked at */
		bool logged; /* that it is off */
		uint64_t log_due_usec;
	} carrier; /* core/carrier.h */
	char *num_vfs_error;
	uint64_t num_vfs_retry_usec;
	bool num_vfs_written; /* and not yet seen to hold */
	struct mtu_change mtu_change; /* core/pf_mtu.h */
	char *mtu_error;
	uint64_t mtu_retry_usec;
};

/* Where a device with that id is in the list, or would be. */
size_t device_position(const struct core *core, const char *id);
struct device *device_find(const struct core *core, const char *id);
/* Adds one that is not present, if need be. NULL without memory. */
struct device *device_ensure(struct core *core, const char *id);

enum device_lease device_lease(const struct device *device);
/* NULL: the device is none of our business. */
const char *device_pool_name(const struct device *device);
/* The HCA of a shared pool. It has that pool, but only its shares count in it. */
bool device_is_hca(const struct device *device);
const struct hardware *device_hardware(const struct device *device);
bool device_is_settling(const struct device *device);
