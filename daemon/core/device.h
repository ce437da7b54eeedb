/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/state.h"
#include "model/states.h"
#include "plan/plan.h"
#include "store/original_driver.h"

struct device {
	char id[DEVICE_ID_SIZE];
	struct device_info info;
	bool present; /* in the last scan */
	const struct pool *pool; /* by the config; a leased device counts in its lease's */
	/* Set for a share, which has a copy of that HCA's facts. The HCA is never leased. */
	char share_of[DEVICE_ID_SIZE];
	bool past_limit; /* of the number of devices in pools */
	uint64_t stale_through; /* scans up to this one began before our last change to it */
	uint64_t settling_until_usec; /* it is new: its link, or udev's work, may be yet to come */

	struct attachment *attachment; /* its lease */
	struct attachment *next; /* reserved for when that has been released */
	bool busy; /* with a job that is not its attachment's */

	bool pinned; /* it may have counters */
	int counted_ifindex; /* the link that they were put on */

	/* Set while its lease is unreadable. */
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
	char *num_vfs_error;
	uint64_t num_vfs_retry_usec;
	bool num_vfs_written; /* and not yet seen to hold */
};

/* `ret_reason` gets NULL if all is well. */
enum device_state device_state(const struct core *core, const struct device *device,
			       const char **ret_reason);
/* NULL: the device is none of our business. */
const char *device_pool_name(const struct device *device);
/* The HCA of a shared pool. It has that pool, but only its shares count in it. */
bool device_is_hca(const struct device *device);
const struct hardware *device_hardware(const struct device *device);
bool device_is_settling(const struct device *device);
/* Why it is not for new workloads, whoever has it now, or NULL. */
const char *device_closed_reason(const struct core *core, const struct device *device);
/* Why the kernel cannot serve the pool's RDMA at all, or NULL. */
const char *pool_rdma_reason(const struct core *core, const struct pool *pool);

/* Every pool's devices, for the planner. They are good until the loop turns. */
struct candidates {
	struct candidate *items;
	struct device **devices;
	struct strv reasons; /* those that no device has */
	size_t count;
};

int candidates_list(const struct core *core, struct candidates *candidates);
void candidates_clear(struct candidates *candidates);
