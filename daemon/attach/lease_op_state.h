/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdatomic.h>

#include "base/error.h"
#include "kernel/ip/pod_probe.h"
#include "kernel/scan/scan.h"
#include "model/paths.h"
#include "store/lease.h"

/* What the steps of one attach, release or check share. */

struct address_table;
struct drift_repair;

/* Between an attach and the loop, which chooses the addresses of the built-in IPAM. */
struct grant {
	enum {
		GRANT_NONE,
		GRANT_AWAITED,
		GRANT_GIVEN
	} state;
	bool probe_wanted;
	bool probed; /* and nobody answered */
	struct probe_answer answer; /* why it asks again */
	unsigned answers;
};

struct lease_op {
	/* Given. All but `paths` and `host_netns_fd` is owned. */
	struct lease *lease;
	const struct paths *paths;
	int host_netns_fd;
	int netns_fd; /* -1: the workload's namespace is not held */
	char *netns_path;
	struct strv cni_path;
	uint64_t deadline_usec; /* of an attach */
	uint64_t ipam_del_timeout_usec;
	bool may_rebind;
	bool routes_wanted; /* a check is to add them again */
	bool take_over; /* a check is to make it its bond's active leg */
	struct drift_repair *drift; /* if set, a check puts the PF's settings back and fills it */
	bool packet_sizes; /* count them */
	struct json *calls; /* if set, the job records into it: see kernel/netlink/tape.h */

	/* Shared with the loop while it runs. */
	struct address_table *addresses;
	struct netns_snapshot
		*netns_snapshot; /* NULL unless its workload ended while the daemon was down */
	atomic_bool cancelled;
	_Atomic(const char *) step_name;

	/* Results. */
	bool try_another; /* the attach failed, and another device may do */
	bool del_failed; /* an IPAM DEL failed */
	bool gone; /* the device does not exist any more */
	bool identity_cleared; /* a release failed, but the link is back, without the lease's MAC */
	bool held_open; /* a release must wait: a process still has the VFIO group open */
	bool needs_carrier; /* the PF refuses its rates until it has one; no rebind helps */
	bool reattach; /* a check found it on the host, and attached it again */
	int32_t nsid; /* the host's id for the workload's namespace, or -1 */
	char *rebind_cause; /* what a release could not restore without a rebind */
	bool scanned;
	struct device_info info;

	/* While it is paused for an IPAM plugin: see lease_op.h. */
	int (*ipam_call)(struct lease_op *op, struct error *error);
	uint64_t ipam_deadline_usec;
	struct grant grant;
	bool may_pause;
	size_t next_step; /* to apply */

	/* Where the link is now: `at` is one of the three sockets, or NULL. A VF under VFIO is at
	 * the host, with no link. */
	struct netlink *host;
	struct netlink *pod;
	struct netlink *elsewhere;
	int elsewhere_fd;
	struct netlink *at;
	struct link link;
	bool rebound;
	bool keep_address;
	int group_fd; /* the VFIO group, seized for a release */
	int rdma_lock;
};

#define LEASE_OP_NONE       \
	((struct lease_op){ \
		.netns_fd = -1, .elsewhere_fd = -1, .nsid = -1, .group_fd = -1, .rdma_lock = -1 })
