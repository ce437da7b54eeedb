/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "base/labels.h"
#include "kernel/bpf/counters.h"
#include "kernel/rdma/rdma.h"
#include "kernel/rdma/verbs.h"
#include "model/hardware.h"
#include "model/kind.h"
#include "model/owner.h"
#include "model/settings.h"
#include "store/baseline.h"

#define LEASE_VERSION 1
#define LEASE_TOKEN_SIZE 17
#define LEASE_LABELS_MAX 64 /* besides those that the metrics need */
#define BOOT_ID_SIZE 40

enum lease_phase {
	LEASE_ATTACHING,
	LEASE_ATTACHED,
	LEASE_RELEASING,
	LEASE_QUARANTINED, /* releasing, and the one rebind has been spent */
	LEASE_PHASE_COUNT,
};

struct lease_rdma {
	struct rdma_device device; /* as last seen; without a name if the lease has no RDMA */
	bool moved; /* it is in the workload's namespace, and else in the host's */
	bool needs_active_port;
	struct rdma_limits limits;
	struct verbs_port port;
};

/* Binds a device to a workload. It holds all that a release needs, with no config at hand. */
struct lease {
	char token[LEASE_TOKEN_SIZE]; /* random hex; names its IPAM lease and its marker */
	char boot_id[BOOT_ID_SIZE];
	enum lease_phase phase;
	bool was_attached; /* has been attached; with LEASE_ATTACHING, it is being reattached */
	struct owner owner;
	uint32_t position; /* among the owner's interfaces */
	enum lease_kind kind;
	struct hardware hardware; /* of a share: its HCA's, but with the id "HCA:NUMBER" */
	char *pool;
	char *policy;
	char *call; /* the key of the call that asked for it by name (core/calls.h), or NULL */
	char *network_title; /* as the pod's networks annotation has it, or NULL */
	uint64_t policy_hash; /* as it was then; 0: the lease is of a release that had none */
	bool reset;
	bool allow_default_route;
	bool allow_no_iommu;
	bool rate_by_admission; /* minTxRate is not written to the PF */
	bool vhost_net;
	struct settings settings;
	struct labels labels; /* the workload's, for metrics; of very many or long ones, not all */
	struct lease_rdma rdma;
	struct device_node group_node; /* with KIND_USER_DRIVER */

	struct baseline *baseline; /* NULL: nothing has been changed */
	struct addressing assigned; /* static or from IPAM, with the policy's routes */
	bool ipam_refused; /* the plugin answered ADD with an error */
	uint32_t pod_ifindex;
	struct hwaddr pod_mac;
	uint32_t pod_mtu;
	uint64_t attached_usec; /* first, by CLOCK_MONOTONIC; 0 in a lease of an older release */
	bool announced;
	bool counted;
	struct traffic counted_from;
};

static inline bool lease_has_link(const struct lease *lease)
{
	return lease_kinds[lease->kind].flags & KIND_HAS_LINK;
}

static inline bool lease_is_share(const struct lease *lease)
{
	return lease_kinds[lease->kind].flags & KIND_SHARED;
}

/* Whether the workload's link is the device's own, and not one made for the lease. */
static inline bool lease_has_own_link(const struct lease *lease)
{
	return lease_has_link(lease) && !lease_is_share(lease);
}

static inline bool lease_has_user_driver(const struct lease *lease)
{
	return lease_kinds[lease->kind].flags & KIND_USER_DRIVER;
}

static inline bool lease_has_rdma(const struct lease *lease)
{
	return lease->rdma.device.name[0];
}

/* Whether the PCI function is the workload's alone, to find by its address and to rebind. */
static inline bool lease_has_function(const struct lease *lease)
{
	return lease->hardware.pci[0] && !lease_is_share(lease);
}

/* The MAC of its link as attached or, without a link, the one that the PF has for it: `admin` if
 * that is known, or else the baseline's. May be none. */
static inline struct hwaddr lease_mac(const struct lease *lease, struct hwaddr admin)
{
	if (lease->pod_mac.length || lease_has_link(lease) || !lease->baseline)
		return lease->pod_mac;
	if (!admin.length)
		admin = lease->baseline->vf.admin_mac;
	return hwaddr_is_unicast_mac(&admin) ? admin : (struct hwaddr){ 0 };
}

/* The Mbit/s that it has booked on its PF. */
static inline uint32_t lease_rate(const struct lease *lease)
{
	const struct vf_settings *vf = &lease->settings.vf;

	return vf->present[VF_MIN_TX_RATE] ? vf->value[VF_MIN_TX_RATE] : 0;
}

/* NULL, or incomplete, without memory. */
struct json *lease_to_json(const struct lease *lease);
/* -EINVAL: the error names the part that is wrong. */
int lease_from_json(const struct json *json, struct lease **ret, struct error *error);
int lease_copy(const struct lease *lease, struct lease **ret);
void lease_free(struct lease **lease);
