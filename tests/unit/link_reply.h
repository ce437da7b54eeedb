/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

/* Constructs RTM_NEWLINK replies as the kernel lays them out. */
#include "kernel/pci/vf.h"
#include "kernel/pci/vf_statistics.h"
#include "unit.h"

#include <arpa/inet.h>
#include <linux/rtnetlink.h>
#include <net/if_arp.h>
#include <netlink/attr.h>
#include <netlink/msg.h>

#include "kernel/pci/vf_message.h"

#define MAC(last) ((struct hwaddr){ 6, { 2, 0, 0, 0, 0, last } })
#define ZERO_MAC ((struct hwaddr){ .length = 6 })

static inline struct nl_msg *reply_new(int ifindex, uint16_t type, uint32_t flags)
{
	struct ifinfomsg header = { .ifi_index = ifindex, .ifi_type = type, .ifi_flags = flags };
	struct nl_msg *message = nlmsg_alloc_size(256 * 1024);

	assert_non_null(nlmsg_put(message, 0, 0, RTM_NEWLINK, 0, 0));
	assert_int_equal(nlmsg_append(message, &header, sizeof(header), NLMSG_ALIGNTO), 0);
	nla_put_string(message, IFLA_IFNAME, "eth0");
	return message;
}

/* Like the kernel, and unlike libnl, lets the length wrap. */
static inline void reply_end_nest(struct nl_msg *message, struct nlattr *nest)
{
	nest->nla_len = (uint16_t)((char *)nlmsg_tail(nlmsg_hdr(message)) - (char *)nest);
}

static inline void reply_add_vf(struct nl_msg *message, uint32_t index, const struct hwaddr *mac,
				const uint32_t *values)
{
	struct ifla_vf_mac address = { .vf = index };
	const struct ifla_vf_vlan_info vlan = { index, values[VF_VLAN], values[VF_VLAN_QOS],
						htons(values[VF_VLAN_PROTO]) };
	const uint32_t rates[] = { index, values[VF_MIN_TX_RATE], values[VF_MAX_TX_RATE] };
	struct nlattr *info = nla_nest_start(message, IFLA_VF_INFO);
	struct nlattr *vlans;

	memcpy(address.mac, mac->bytes, mac->length);
	nla_put(message, IFLA_VF_MAC, sizeof(address), &address);
	nla_put(message, IFLA_VF_VLAN, sizeof(struct ifla_vf_vlan), &vlan);
	nla_put(message, IFLA_VF_RATE, sizeof(rates), rates);
	nla_put(message, IFLA_VF_TX_RATE, 8, (uint32_t[]){ index, values[VF_MAX_TX_RATE] });
	nla_put(message, IFLA_VF_SPOOFCHK, 8, (uint32_t[]){ index, values[VF_SPOOF_CHECK] });
	nla_put(message, IFLA_VF_LINK_STATE, 8, (uint32_t[]){ index, values[VF_LINK_STATE] });
	nla_put(message, IFLA_VF_TRUST, 8, (uint32_t[]){ index, values[VF_TRUST] });
	vlans = nla_nest_start(message, IFLA_VF_VLAN_LIST);
	nla_put(message, IFLA_VF_VLAN_INFO, sizeof(vlan), &vlan);
	reply_end_nest(message, vlans);
	reply_end_nest(message, info);
}
