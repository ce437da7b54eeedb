/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/net.h"
#include "base/array.h"
#include "model/settings.h"

struct netlink;
struct nl_msg;
struct nlmsghdr;

/* Builds and parses the messages about a PF's VFs, without system calls. */

#define VF_PROTO_8021Q 0x8100U
#define VF_PROTO_8021AD 0x88a8U

/* A VF as its PF sees it. The caller keeps other changes off the PF meanwhile. */
struct vf {
	struct netlink *host;
	int pf_ifindex;
	uint32_t index;
	const char *pf_driver; /* for messages */
};

/* The GUIDs that the PF has for an InfiniBand VF. The VF takes them up at its next bind. */
struct vf_guids {
	bool present; /* the driver reports them */
	uint64_t node;
	uint64_t port;
};

struct vf_state {
	struct vf_settings settings; /* `present` where the driver reports it */
	struct hwaddr admin_mac; /* none where the driver reports none */
	struct vf_guids guids;
};

/* Whether the PF says anything about the VF. */
static inline bool vf_state_is_listed(const struct vf_state *state)
{
	bool listed = state->admin_mac.length > 0;

	for (enum vf_setting i = 0; i < VF_SETTING_COUNT; i++)
		listed |= state->settings.present[i];
	return listed;
}

enum vf_counter {
	VF_RX_BYTES,
	VF_TX_BYTES,
	VF_RX_PACKETS,
	VF_TX_PACKETS,
	VF_RX_DROPPED,
	VF_TX_DROPPED,
	VF_COUNTER_COUNT,
};

/* For a driver that counts nothing, the kernel sends zeroes. So a VF whose counters are all zero
 * has none present, even if it is only new. A value that is not present is zero. */
struct vf_counters {
	uint32_t index;
	bool present[VF_COUNTER_COUNT];
	uint64_t value[VF_COUNTER_COUNT];
};

struct vf_list {
	struct hwaddr pf_mac;
	uint32_t total; /* the VFs that exist; the kernel leaves out those that are being reset */
	struct vf_entry {
		uint32_t index;
		struct vf_state state;
		struct vf_counters counters; /* none unless the request asked for statistics */
	} * items;
	size_t count;
};

/* Reads an RTM_NEWLINK message, of any size. -EBADMSG, or -EOPNOTSUPP if the PF has VFs and its
 * driver lists none. */
int vf_list_parse(const struct nlmsghdr *message, struct vf_list *ret);
/* NULL if it is not listed. */
const struct vf_state *vf_list_find(const struct vf_list *list, uint32_t index);
DEFINE_LIST_CLEAR(vf_list)

/* Newer kernels end the list here, or at half of this with statistics. */
#define VF_LIST_MAX 256U
#define VF_LIST_CUT_TEXT "the kernel lists only the first 256 VFs of its PF"
/* Whether there are VFs beyond that, and it has only earlier ones. */
bool vf_list_is_cut(const struct vf_list *list);

/* These are NULL without memory. The values are indexed by enum vf_setting. */
struct nl_msg *vf_request_vlan(const struct vf *vf, const uint32_t *values);
struct nl_msg *vf_request_rates(const struct vf *vf, const uint32_t *values);
/* For the IFLA_VF_* attributes that hold one number. */
struct nl_msg *vf_request_number(const struct vf *vf, int type, uint32_t value);
struct nl_msg *vf_request_mac(const struct vf *vf, const struct hwaddr *mac);
/* For IFLA_VF_IB_NODE_GUID and IFLA_VF_IB_PORT_GUID. */
struct nl_msg *vf_request_guid(const struct vf *vf, int type, uint64_t guid);
