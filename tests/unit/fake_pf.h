/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

/* A PF and its VF number 1 stand in for the netlink module, and a counter for the clock module.
 * The cards' rules are written down apart from daemon/model/driver.c, which they test. */
#include "link_reply.h"

#include <net/if.h>

#include "base/clock.h"
#include "base/error.h"
#include "kernel/netlink/message.h"

#define PF_IFINDEX 2
#define VF_IFINDEX 3

struct card {
	const char *driver;
	bool infiniband; /* it takes only the link state and GUIDs */
	bool no_list; /* and it takes nothing */
	bool no_count; /* of VFs either */
	bool no_8021ad;
	bool no_min_rate;
	bool no_link_state;
	bool rates_need_carrier;
	bool spoof_check_off;
	bool checks_against_admin_mac;
	bool hides_protocol; /* and skips a write of the tag that it has */
	bool shows_chosen_mac; /* as the admin MAC; one that was written binds the VF */
	bool keeps_chosen_mac; /* and shows it again once the admin MAC is zero */
	bool skips_same_mac;
	bool takes_only_admin_mac; /* on the link */
	/* The VF resets after a VLAN, trust or MAC write. Then its link takes the admin MAC, or
	 * announces its own. */
	bool iavf;
};

static const struct card card_igb = {
	.driver = "igb",
	.no_8021ad = true,
	.no_min_rate = true,
	.no_link_state = true,
	.rates_need_carrier = true,
	.shows_chosen_mac = true,
};

static const struct card card_ixgbe = {
	.driver = "ixgbe",
	.no_8021ad = true,
	.no_min_rate = true,
	.rates_need_carrier = true,
	.shows_chosen_mac = true,
};

static const struct card card_i40e = {
	.driver = "i40e",
	.no_8021ad = true,
	.no_min_rate = true,
	.shows_chosen_mac = true,
	.iavf = true,
};

static const struct card card_ice = {
	.driver = "ice",
	.rates_need_carrier = true,
	.shows_chosen_mac = true,
	.skips_same_mac = true,
	.iavf = true,
};

static const struct card card_mlx5 = {
	.driver = "mlx5_core",
	.no_8021ad = true,
	.spoof_check_off = true,
	.checks_against_admin_mac = true,
};

static const struct card card_bnxt = {
	.driver = "bnxt_en",
	.spoof_check_off = true,
	.hides_protocol = true,
	.keeps_chosen_mac = true,
	.shows_chosen_mac = true,
};

static const struct card card_ipoib = {
	.driver = "mlx5_core",
	.infiniband = true,
	.spoof_check_off = true,
};

static const struct card card_idpf = { .driver = "idpf", .no_list = true };
static const struct card card_virtio = { .driver = "virtio-pci",
					 .no_list = true,
					 .no_count = true };

struct netlink {
	struct card card;
	uint32_t values[VF_SETTING_COUNT];
	struct hwaddr admin;
	struct hwaddr link; /* without a link, what the VF's last driver chose */
	uint32_t mtu;
	bool up;
	bool bound;
	struct vf_guids guids;
	bool no_guids; /* refuses them, as on Ethernet */
	bool no_carrier;
	bool no_link; /* the VF has no driver that would announce a MAC */
	bool forgetful; /* accepts settings and drops them */
	bool neighbour_hidden;
	uint32_t vf_count;
	uint32_t listed_count; /* where the kernel ends the list */
	/* The PF's side of a reset: how many calls it lasts after any write, and how many are left.
	 * Without a code, the VF is left out of the list. */
	int reset_calls;
	int busy_calls;
	int busy_code;
	/* The same for iavf's side, where changes of the link give the code. */
	int link_reset_calls;
	int link_busy_calls;
	int link_busy_code;
	bool link_resetting;
	bool was_untagged; /* by a write */
	int writes;
	int last_type;
};

static struct netlink pf;
static uint64_t now_usec;
static struct vf vf = { .host = &pf, .pf_ifindex = PF_IFINDEX, .index = 1 };

/* With a VF that has never been used. */
static inline void fake_pf_start(const struct card *card)
{
	pf = (struct netlink){
		.card = *card,
		.values = { [VF_VLAN_PROTO] = 0x8100, [VF_SPOOF_CHECK] = !card->spoof_check_off },
		.admin = ZERO_MAC,
		.link = MAC(0xb0),
		.mtu = 1500,
		.vf_count = 2,
		.listed_count = UINT32_MAX,
		.link_busy_code = -EBUSY,
	};
	vf.pf_driver = card->driver;
}

static inline void fake_pf_end_reset(void)
{
	if (!pf.link_resetting || pf.no_link)
		return;
	pf.link_resetting = false;
	if (hwaddr_is_zero(&pf.admin))
		pf.admin = pf.link;
	pf.link = pf.admin;
}

static inline bool fake_pf_can_send(void)
{
	return !pf.card.checks_against_admin_mac || !pf.values[VF_SPOOF_CHECK] ||
	       hwaddr_equal(&pf.admin, &pf.link);
}

uint64_t clock_now_usec(void)
{
	return now_usec;
}

bool clock_pause_before(uint64_t deadline_usec)
{
	now_usec += 100 * USEC_PER_MSEC;
	return now_usec < deadline_usec;
}

static void describe_own_vf(struct nl_msg *reply)
{
	struct nlattr *info = nlmsg_tail(nlmsg_hdr(reply));
	uint32_t values[VF_SETTING_COUNT];

	memcpy(values, pf.values, sizeof(values));
	if (pf.card.hides_protocol)
		values[VF_VLAN_PROTO] = 0x8100;
	reply_add_vf(reply, 1, &pf.admin, values);
	if (!pf.guids.present)
		return;
	nla_put(reply, IFLA_VF_IB_NODE_GUID, 16, &(struct ifla_vf_guid){ 1, pf.guids.node });
	nla_put(reply, IFLA_VF_IB_PORT_GUID, 16, &(struct ifla_vf_guid){ 1, pf.guids.port });
	reply_end_nest(reply, info);
}

static struct nl_msg *describe_link(int ifindex, bool resetting)
{
	struct nl_msg *reply = reply_new(
		ifindex, pf.card.infiniband ? ARPHRD_INFINIBAND : ARPHRD_ETHER, pf.up ? IFF_UP : 0);
	struct nlattr *list;

	nla_put(reply, IFLA_ADDRESS, 6, ifindex == VF_IFINDEX ? pf.link.bytes : MAC(0xf0).bytes);
	if (ifindex == VF_IFINDEX)
		return reply;
	nla_put_u32(reply, IFLA_NUM_VF, pf.card.no_count ? 0 : pf.vf_count);
	if (pf.card.no_list)
		return reply;
	list = nla_nest_start(reply, IFLA_VFINFO_LIST);
	if (!pf.neighbour_hidden)
		reply_add_vf(reply, 0, &MAC(0xf1), (uint32_t[VF_SETTING_COUNT]){ 77 });
	if (!resetting)
		describe_own_vf(reply);
	for (uint32_t i = 2; i < pf.vf_count && i < pf.listed_count; i++)
		reply_add_vf(reply, i, &ZERO_MAC, (uint32_t[VF_SETTING_COUNT]){ 0 });
	reply_end_nest(reply, list);
	return reply;
}

static int set_link_mac(const struct nlattr *attribute)
{
	struct hwaddr mac = ZERO_MAC;

	memcpy(mac.bytes, nla_data(attribute), 6);
	if (pf.card.shows_chosen_mac && pf.bound && !pf.values[VF_TRUST])
		return -EADDRNOTAVAIL;
	if (pf.card.takes_only_admin_mac && !hwaddr_equal(&mac, &pf.admin))
		return -EPERM;
	pf.link = mac;
	if (pf.card.shows_chosen_mac)
		pf.admin = mac;
	return 0;
}

static int set_link(const struct ifinfomsg *header, const struct nlattr *attribute)
{
	if (pf.link_resetting)
		return pf.link_busy_code;
	if (header->ifi_change & IFF_UP)
		pf.up = header->ifi_flags & IFF_UP;
	else if (nla_type(attribute) == IFLA_MTU)
		pf.mtu = nla_get_u32(attribute);
	else
		return set_link_mac(attribute);
	return 0;
}

static int refusal_of(int type, const uint32_t *words)
{
	const struct card *card = &pf.card;
	const bool is_guid = type == IFLA_VF_IB_NODE_GUID || type == IFLA_VF_IB_PORT_GUID;
	const bool is_rate = type == IFLA_VF_RATE || type == IFLA_VF_TX_RATE;

	if (card->no_list || (card->infiniband && !is_guid && type != IFLA_VF_LINK_STATE) ||
	    (card->no_link_state && type == IFLA_VF_LINK_STATE) || (pf.no_guids && is_guid))
		return -EOPNOTSUPP;
	if (card->no_8021ad && type == IFLA_VF_VLAN_LIST)
		return -EPROTONOSUPPORT;
	if ((card->no_min_rate && type == IFLA_VF_RATE && words[1] > 0) ||
	    (card->rates_need_carrier && pf.no_carrier && is_rate))
		return -EINVAL;
	return 0;
}

static void start_reset(void)
{
	pf.link_resetting = pf.card.iavf;
	pf.link_busy_calls = pf.link_reset_calls;
}

static void set_admin_mac(const uint32_t *words)
{
	if (pf.card.skips_same_mac && memcmp(pf.admin.bytes, &words[1], 6) == 0)
		return;
	memcpy(pf.admin.bytes, &words[1], 6);
	pf.bound = !hwaddr_is_zero(&pf.admin);
	if (!pf.bound && pf.card.keeps_chosen_mac)
		pf.admin = pf.link;
	start_reset();
}

static void set_vlan(int type, const uint32_t *words)
{
	if (pf.card.hides_protocol && memcmp(&pf.values[VF_VLAN], &words[1], 8) == 0)
		return;
	memcpy(&pf.values[VF_VLAN], &words[1], 8);
	pf.values[VF_VLAN_PROTO] =
		type == IFLA_VF_VLAN ? 0x8100 : ntohs(*(const uint16_t *)&words[3]);
	pf.was_untagged |= words[1] == 0;
	start_reset();
}

static int set_vf(const struct nlattr *attribute)
{
	const int type = nla_type(attribute);
	const uint32_t *words =
		nla_data(type == IFLA_VF_VLAN_LIST ? nla_data(attribute) : attribute);
	const int r = refusal_of(type, words);

	assert_int_equal(words[0], 1);
	pf.last_type = type;
	if (r < 0 || pf.forgetful)
		return r;
	switch (type) {
	case IFLA_VF_IB_NODE_GUID:
		memcpy(&pf.guids.node, &words[2], 8);
		break;
	case IFLA_VF_IB_PORT_GUID:
		memcpy(&pf.guids.port, &words[2], 8);
		break;
	case IFLA_VF_MAC:
		set_admin_mac(words);
		break;
	case IFLA_VF_VLAN:
	case IFLA_VF_VLAN_LIST:
		set_vlan(type, words);
		break;
	case IFLA_VF_RATE:
		memcpy(&pf.values[VF_MIN_TX_RATE], &words[1], 8);
		break;
	case IFLA_VF_TX_RATE:
		pf.values[VF_MAX_TX_RATE] = words[1];
		break;
	case IFLA_VF_SPOOFCHK:
		pf.values[VF_SPOOF_CHECK] = words[1];
		break;
	case IFLA_VF_TRUST:
		pf.values[VF_TRUST] = words[1];
		start_reset();
		break;
	default:
		pf.values[VF_LINK_STATE] = words[1];
	}
	return 0;
}

static int take_write(const struct nlmsghdr *request, bool resetting)
{
	const struct ifinfomsg *header = nlmsg_data(request);
	const struct nlattr *attribute = nlmsg_attrdata(request, sizeof(*header));

	if (resetting)
		return pf.busy_code;
	pf.writes++;
	pf.busy_calls = pf.reset_calls;
	return header->ifi_index == VF_IFINDEX ? set_link(header, attribute)
					       : set_vf(nla_data(nla_data(attribute)));
}

bool netlink_was_interrupted(const struct netlink *netlink)
{
	(void)netlink;
	return false;
}

int netlink_call(struct netlink *netlink, struct nl_msg *message,
		 int (*reply)(struct nlmsghdr *message, void *userdata), void *userdata,
		 struct error *error)
{
	const struct nlmsghdr *request = nlmsg_hdr(message);
	const struct ifinfomsg *header = nlmsg_data(request);
	CLEANUP(netlink_message_free) struct nl_msg *answer = NULL;
	const bool resetting = netlink->busy_calls-- > 0;
	int r;

	if (pf.link_busy_calls-- <= 0)
		fake_pf_end_reset();
	if (header->ifi_index != PF_IFINDEX && header->ifi_index != VF_IFINDEX)
		return error_set(error, -ENODEV, "%s", strerror(ENODEV));
	if (request->nlmsg_type == RTM_GETLINK) {
		/* A driver is either busy to writes, or leaves the VF out of its list. */
		answer = describe_link(header->ifi_index, resetting && !pf.busy_code);
		return reply(nlmsg_hdr(answer), userdata);
	}
	r = take_write(request, resetting && pf.busy_code);
	return r < 0 ? error_set(error, r, "%s", strerror(-r)) : 0;
}
