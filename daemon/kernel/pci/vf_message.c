/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/pci/vf_message.h"

#include <arpa/inet.h>
#include <linux/if_ether.h>
#include <linux/rtnetlink.h>
#include <net/if_arp.h>
#include <string.h>

#include "kernel/link/link_message.h"
#include "kernel/netlink/message.h"

#define NOT_REPORTED UINT32_MAX

/* The shape of struct ifla_vf_tx_rate, _spoofchk, _trust and _link_state. */
struct vf_number {
	uint32_t vf;
	uint32_t value;
};

static const struct nla_policy vf_policy[IFLA_VF_MAX + 1] = {
	[IFLA_VF_MAC] = { .minlen = sizeof(struct ifla_vf_mac) },
	[IFLA_VF_VLAN] = { .minlen = sizeof(struct ifla_vf_vlan) },
	[IFLA_VF_RATE] = { .minlen = sizeof(struct ifla_vf_rate) },
	[IFLA_VF_TX_RATE] = { .minlen = sizeof(struct vf_number) },
	[IFLA_VF_SPOOFCHK] = { .minlen = sizeof(struct vf_number) },
	[IFLA_VF_TRUST] = { .minlen = sizeof(struct vf_number) },
	[IFLA_VF_LINK_STATE] = { .minlen = sizeof(struct vf_number) },
	[IFLA_VF_IB_NODE_GUID] = { .minlen = sizeof(struct ifla_vf_guid) },
	[IFLA_VF_IB_PORT_GUID] = { .minlen = sizeof(struct ifla_vf_guid) },
};

static const int counter_types[VF_COUNTER_COUNT] = {
	[VF_RX_BYTES] = IFLA_VF_STATS_RX_BYTES,	    [VF_TX_BYTES] = IFLA_VF_STATS_TX_BYTES,
	[VF_RX_PACKETS] = IFLA_VF_STATS_RX_PACKETS, [VF_TX_PACKETS] = IFLA_VF_STATS_TX_PACKETS,
	[VF_RX_DROPPED] = IFLA_VF_STATS_RX_DROPPED, [VF_TX_DROPPED] = IFLA_VF_STATS_TX_DROPPED,
};

static void note(struct vf_settings *settings, enum vf_setting setting, uint32_t value)
{
	settings->present[setting] = value != NOT_REPORTED;
	settings->value[setting] = value != NOT_REPORTED ? value : 0;
}

static void note_number(struct vf_settings *settings, enum vf_setting setting,
			const struct nlattr *attribute)
{
	if (attribute)
		note(settings, setting, ((const struct vf_number *)nla_data(attribute))->value);
}

static int parse_vlan(struct nlattr *const *table, struct vf_settings *settings)
{
	const struct nlattr *first = netlink_nested(table[IFLA_VF_VLAN_LIST], IFLA_VF_VLAN_INFO);
	const struct ifla_vf_vlan_info *info = first ? nla_data(first) : NULL;
	const struct ifla_vf_vlan *vlan;

	if (first && nla_len(first) < (int)sizeof(*info))
		return -EBADMSG;
	if (!table[IFLA_VF_VLAN])
		return 0;
	vlan = nla_data(table[IFLA_VF_VLAN]);
	note(settings, VF_VLAN, vlan->vlan);
	note(settings, VF_VLAN_QOS, vlan->qos);
	/* Drivers that know 802.1Q alone may report a protocol of zero. */
	if (settings->present[VF_VLAN])
		note(settings, VF_VLAN_PROTO,
		     info && info->vlan_proto ? ntohs(info->vlan_proto) : VF_PROTO_8021Q);
	return 0;
}

/* An attribute is aligned to 4 bytes only. */
static uint64_t guid_of(const struct nlattr *attribute)
{
	struct ifla_vf_guid payload;

	memcpy(&payload, nla_data(attribute), sizeof(payload));
	return payload.guid;
}

static struct vf_guids parse_guids(const struct nlattr *node, const struct nlattr *port)
{
	if (!node || !port)
		return (struct vf_guids){ 0 };
	return (struct vf_guids){ .present = true, .node = guid_of(node), .port = guid_of(port) };
}

static int parse_counters(const struct nlattr *nest, struct vf_counters *counters)
{
	bool counts = false;

	for (enum vf_counter i = 0; i < VF_COUNTER_COUNT; i++) {
		const struct nlattr *value = netlink_nested(nest, counter_types[i]);

		if (!value)
			continue;
		if (nla_len(value) < (int)sizeof(uint64_t))
			return -EBADMSG;
		counters->present[i] = true;
		counters->value[i] = nla_get_u64(value);
		counts = counts || counters->value[i] > 0;
	}
	if (!counts)
		memset(counters->present, 0, sizeof(counters->present));
	return 0;
}

static int add_entry(struct nlattr *info, bool ethernet, struct vf_list *list)
{
	struct nlattr *table[IFLA_VF_MAX + 1];
	const struct ifla_vf_mac *mac;
	struct vf_settings *settings;
	struct vf_entry *entry;

	if (nla_parse_nested(table, IFLA_VF_MAX, info, vf_policy) < 0 || !table[IFLA_VF_MAC])
		return -EBADMSG;
	mac = nla_data(table[IFLA_VF_MAC]);
	if (mac->vf >= list->total || vf_list_find(list, mac->vf))
		return -EBADMSG;
	entry = ARRAY_ADD(list->items, list->count);
	if (!entry)
		return -ENOMEM;

	entry->index = entry->counters.index = mac->vf;
	if (parse_counters(table[IFLA_VF_STATS], &entry->counters) < 0)
		return -EBADMSG;
	entry->state.guids = parse_guids(table[IFLA_VF_IB_NODE_GUID], table[IFLA_VF_IB_PORT_GUID]);
	if (ethernet) {
		entry->state.admin_mac.length = ETH_ALEN;
		memcpy(entry->state.admin_mac.bytes, mac->mac, ETH_ALEN);
	}
	settings = &entry->state.settings;
	note_number(settings, VF_MAX_TX_RATE, table[IFLA_VF_TX_RATE]);
	note_number(settings, VF_SPOOF_CHECK, table[IFLA_VF_SPOOFCHK]);
	note_number(settings, VF_TRUST, table[IFLA_VF_TRUST]);
	note_number(settings, VF_LINK_STATE, table[IFLA_VF_LINK_STATE]);
	if (table[IFLA_VF_RATE]) {
		const struct ifla_vf_rate *rate = nla_data(table[IFLA_VF_RATE]);

		note(settings, VF_MIN_TX_RATE, rate->min_tx_rate);
		note(settings, VF_MAX_TX_RATE, rate->max_tx_rate);
	}
	return parse_vlan(table, settings);
}

/* IFLA_ADDRESS has the number of IFLA_VF_INFO, but is never as long. */
static bool is_entry(const struct nlattr *attribute, int left)
{
	return nla_ok(attribute, left) && nla_type(attribute) == IFLA_VF_INFO &&
	       nla_len(attribute) > HWADDR_MAX;
}

/* A nest's length has 16 bits and wraps with a few hundred VFs. So the entries are followed for as
 * long as the message has them, and the length only confirms where they ended. */
static int parse_entries(struct nlattr *nest, int left, bool ethernet, struct vf_list *list)
{
	struct nlattr *entry = nla_data(nest);
	size_t size = NLA_HDRLEN;

	for (left -= NLA_HDRLEN; is_entry(entry, left); entry = nla_next(entry, &left)) {
		const int r = add_entry(entry, ethernet, list);

		if (r < 0)
			return r;
		size += NLA_ALIGN(entry->nla_len);
	}
	return (uint16_t)size == nest->nla_len ? 0 : -EBADMSG;
}

/* The kernel puts the address and the number of VFs before the list. */
static int parse_list(const struct nlmsghdr *message, struct vf_list *list)
{
	const struct ifinfomsg *header = link_reply_header(message);
	struct nlattr *attribute;
	int left;

	if (!header)
		return -EBADMSG;
	left = nlmsg_attrlen(message, sizeof(*header));
	for (attribute = nlmsg_attrdata(message, sizeof(*header)); left >= NLA_HDRLEN;
	     attribute = nla_next(attribute, &left)) {
		const int type = nla_type(attribute);

		if (type == IFLA_VFINFO_LIST)
			return parse_entries(attribute, left, header->ifi_type == ARPHRD_ETHER,
					     list);
		if (!nla_ok(attribute, left))
			return -EBADMSG;
		if (type == IFLA_ADDRESS && !netlink_get_hwaddr(attribute, &list->pf_mac))
			return -EBADMSG;
		if (type == IFLA_NUM_VF && nla_len(attribute) < (int)sizeof(uint32_t))
			return -EBADMSG;
		if (type == IFLA_NUM_VF)
			list->total = nla_get_u32(attribute);
	}
	/* Without a list, the driver cannot configure its VFs, and waiting would not help. */
	return list->total > 0 ? -EOPNOTSUPP : 0;
}

int vf_list_parse(const struct nlmsghdr *message, struct vf_list *ret)
{
	CLEANUP(vf_list_clear) struct vf_list list = { 0 };
	const int r = parse_list(message, &list);

	if (r < 0)
		return r;
	*ret = TAKE_STRUCT(list);
	return 0;
}

const struct vf_state *vf_list_find(const struct vf_list *list, uint32_t index)
{
	for (size_t i = 0; i < list->count; i++)
		if (list->items[i].index == index)
			return &list->items[i].state;
	return NULL;
}

bool vf_list_is_cut(const struct vf_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		if (list->items[i].index >= VF_LIST_MAX)
			return false;
	return list->count > 0 && list->total > VF_LIST_MAX;
}

static struct nl_msg *request(const struct vf *vf, int type, const void *payload, size_t size)
{
	struct nl_msg *message = link_request(RTM_SETLINK, 0, vf->pf_ifindex);
	struct nlattr *list = netlink_nest_start(&message, IFLA_VFINFO_LIST);
	struct nlattr *info = netlink_nest_start(&message, IFLA_VF_INFO);

	netlink_put(&message, type, payload, size);
	netlink_nest_end(&message, info);
	netlink_nest_end(&message, list);
	return message;
}

struct nl_msg *vf_request_vlan(const struct vf *vf, const uint32_t *values)
{
	const struct ifla_vf_vlan plain = { vf->index, values[VF_VLAN], values[VF_VLAN_QOS] };
	struct {
		struct nlattr header;
		struct ifla_vf_vlan_info info;
	} item;

	if (values[VF_VLAN_PROTO] == VF_PROTO_8021Q)
		return request(vf, IFLA_VF_VLAN, &plain, sizeof(plain));

	memset(&item, 0, sizeof(item));
	item.header = (struct nlattr){ .nla_len = sizeof(item), .nla_type = IFLA_VF_VLAN_INFO };
	item.info.vf = plain.vf;
	item.info.vlan = plain.vlan;
	item.info.qos = plain.qos;
	item.info.vlan_proto = htons(values[VF_VLAN_PROTO]);
	return request(vf, IFLA_VF_VLAN_LIST | NLA_F_NESTED, &item, sizeof(item));
}

struct nl_msg *vf_request_rates(const struct vf *vf, const uint32_t *values)
{
	const struct ifla_vf_rate rate = {
		.vf = vf->index,
		.min_tx_rate = values[VF_MIN_TX_RATE],
		.max_tx_rate = values[VF_MAX_TX_RATE],
	};

	return request(vf, IFLA_VF_RATE, &rate, sizeof(rate));
}

struct nl_msg *vf_request_number(const struct vf *vf, int type, uint32_t value)
{
	const struct vf_number number = { .vf = vf->index, .value = value };

	return request(vf, type, &number, sizeof(number));
}

struct nl_msg *vf_request_guid(const struct vf *vf, int type, uint64_t guid)
{
	struct ifla_vf_guid payload;

	memset(&payload, 0, sizeof(payload));
	payload.vf = vf->index;
	payload.guid = guid;
	return request(vf, type, &payload, sizeof(payload));
}

struct nl_msg *vf_request_mac(const struct vf *vf, const struct hwaddr *mac)
{
	struct ifla_vf_mac payload = { .vf = vf->index };

	memcpy(payload.mac, mac->bytes, mac->length);
	return request(vf, IFLA_VF_MAC, &payload, sizeof(payload));
}
