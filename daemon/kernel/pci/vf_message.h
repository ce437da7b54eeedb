/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "kernel/pci/vf.h"
#include "kernel/pci/vf_statistics.h"
#include "base/array.h"

struct nl_msg;
struct nlmsghdr;

/* Builds and parses the messages about a PF's VFs, without system calls. */

#define VF_PROTO_8021Q 0x8100U
#define VF_PROTO_8021AD 0x88a8U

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

/* These are NULL without memory. The values are indexed by enum vf_setting. */
struct nl_msg *vf_request_vlan(const struct vf *vf, const uint32_t *values);
struct nl_msg *vf_request_rates(const struct vf *vf, const uint32_t *values);
/* For the IFLA_VF_* attributes that hold one number. */
struct nl_msg *vf_request_number(const struct vf *vf, int type, uint32_t value);
struct nl_msg *vf_request_mac(const struct vf *vf, const struct hwaddr *mac);
/* For IFLA_VF_IB_NODE_GUID and IFLA_VF_IB_PORT_GUID. */
struct nl_msg *vf_request_guid(const struct vf *vf, int type, uint64_t guid);
