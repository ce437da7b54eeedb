/* SPDX-License-Identifier: Apache-2.0 */
/* A message is built anew from a list of what may stay, so an attribute of a later kernel, which
 * could hold anything, is left out. */
#include <errno.h>
#include <linux/if_ether.h>
#include <linux/rtnetlink.h>
#include <netlink/attr.h>
#include <netlink/msg.h>
#include <sys/param.h>

#include "base/buffer.h"
#include "base/text.h"
#include "ctl/selftest/mask.h"

#define IPOIB_SIZE 20

enum treatment {
	DROP,
	KEEP,
	NAME,
	ADDRESS,
	VF_MAC,
	VF_BROADCAST,
	VF_GUID,
	NEST,
};

struct rule {
	uint16_t type; /* 0 ends the list */
	enum treatment treatment;
	const struct rule *inside;
};

#define KEPT(type)               \
	{                        \
		type, KEEP, NULL \
	}

static const struct rule vf_rules[] = {
	{ IFLA_VF_MAC, VF_MAC, NULL },
	{ IFLA_VF_BROADCAST, VF_BROADCAST, NULL },
	{ IFLA_VF_IB_NODE_GUID, VF_GUID, NULL },
	{ IFLA_VF_IB_PORT_GUID, VF_GUID, NULL },
	KEPT(IFLA_VF_VLAN),
	KEPT(IFLA_VF_VLAN_LIST),
	KEPT(IFLA_VF_TX_RATE),
	KEPT(IFLA_VF_RATE),
	KEPT(IFLA_VF_SPOOFCHK),
	KEPT(IFLA_VF_TRUST),
	KEPT(IFLA_VF_LINK_STATE),
	KEPT(IFLA_VF_RSS_QUERY_EN),
	KEPT(IFLA_VF_STATS),
	{ 0 },
};
static const struct rule vf_list_rules[] = { { IFLA_VF_INFO, NEST, vf_rules }, { 0 } };
static const struct rule kind_rules[] = { KEPT(IFLA_INFO_KIND), KEPT(IFLA_INFO_SLAVE_KIND), { 0 } };
static const struct rule property_rules[] = { { IFLA_ALT_IFNAME, NAME, NULL }, { 0 } };

static const struct rule link_rules[] = {
	{ IFLA_IFNAME, NAME, NULL },
	{ IFLA_ALT_IFNAME, NAME, NULL },
	{ IFLA_PARENT_DEV_NAME, NAME, NULL },
	{ IFLA_ADDRESS, ADDRESS, NULL },
	{ IFLA_PERM_ADDRESS, ADDRESS, NULL },
	{ IFLA_BROADCAST, ADDRESS, NULL },
	{ IFLA_VFINFO_LIST, NEST, vf_list_rules },
	{ IFLA_LINKINFO, NEST, kind_rules },
	{ IFLA_PROP_LIST, NEST, property_rules },
	KEPT(IFLA_PARENT_DEV_BUS_NAME),
	KEPT(IFLA_MTU),
	KEPT(IFLA_MIN_MTU),
	KEPT(IFLA_MAX_MTU),
	KEPT(IFLA_LINK),
	KEPT(IFLA_LINK_NETNSID),
	KEPT(IFLA_MASTER),
	KEPT(IFLA_TXQLEN),
	KEPT(IFLA_OPERSTATE),
	KEPT(IFLA_LINKMODE),
	KEPT(IFLA_GROUP),
	KEPT(IFLA_CARRIER),
	KEPT(IFLA_PROTO_DOWN),
	KEPT(IFLA_GSO_MAX_SEGS),
	KEPT(IFLA_GSO_MAX_SIZE),
	KEPT(IFLA_NUM_VF),
	KEPT(IFLA_EXT_MASK),
	KEPT(IFLA_NET_NS_FD),
	{ 0 },
};

static const struct rule *find_rule(const struct rule *rule, int type)
{
	while (rule->type && rule->type != type)
		rule++;
	return rule;
}

/* The field has room for 32 bytes, and does not say how many count. */
static void add_padded_address(struct mask *mask, const uint8_t *field, struct buffer *output)
{
	struct hwaddr tail = { .length = IPOIB_SIZE - ETH_ALEN }, address = { 0 };

	memcpy(tail.bytes, field + ETH_ALEN, tail.length);
	address.length = hwaddr_is_zero(&tail) ? ETH_ALEN : IPOIB_SIZE;
	memcpy(address.bytes, field, address.length);
	address = mask_hwaddr(mask, &address);
	buffer_add(output, address.bytes, HWADDR_MAX);
}

static int add_value(struct mask *mask, enum treatment treatment, const uint8_t *value, size_t size,
		     struct buffer *output)
{
	struct hwaddr address = { .length = (uint8_t)size };
	struct ifla_vf_guid given, guid;
	struct net_text masked;
	char name[256];

	if (treatment == KEEP) {
		buffer_add(output, value, size);
	} else if (treatment == NAME) {
		TEXT_FORMAT(name, "%.*s", (int)size, value);
		masked = mask_name(mask, name);
		buffer_add(output, masked.text, strlen(masked.text) + 1);
	} else if (treatment == ADDRESS && size <= HWADDR_MAX) {
		memcpy(address.bytes, value, size);
		address = mask_hwaddr(mask, &address);
		buffer_add(output, address.bytes, size);
	} else if (treatment == VF_MAC && size == sizeof(struct ifla_vf_mac)) {
		buffer_add(output, value, sizeof(uint32_t));
		add_padded_address(mask, value + sizeof(uint32_t), output);
	} else if (treatment == VF_BROADCAST && size == sizeof(struct ifla_vf_broadcast)) {
		add_padded_address(mask, value, output);
	} else if (treatment == VF_GUID && size == sizeof(guid)) {
		memcpy(&given, value, size);
		memset(&guid, 0, size);
		guid.vf = given.vf;
		guid.guid = mask_guid(mask, given.guid);
		buffer_add(output, &guid, size);
	} else {
		return -EBADMSG;
	}
	return 0;
}

/* With a few hundred VFs, the 16 bits of their list's length wrap. Its entries then go on past it.
 */
static size_t vf_list_size(const struct nlattr *list, int left)
{
	const struct nlattr *entry = nla_data(list);
	size_t size = NLA_HDRLEN;

	for (left -= NLA_HDRLEN;
	     nla_ok(entry, left) && nla_type(entry) == IFLA_VF_INFO && nla_len(entry) > HWADDR_MAX;
	     entry = nla_next(entry, &left))
		size += NLA_ALIGN(entry->nla_len);
	return (uint16_t)size == list->nla_len ? size : list->nla_len;
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the rules are */
static int add_attributes(struct mask *mask, const struct rule *rules, const uint8_t *bytes,
			  size_t left, struct buffer *output)
{
	while (left >= NLA_HDRLEN) {
		const struct nlattr *attribute = (const void *)bytes;
		const struct rule *rule = find_rule(rules, nla_type(attribute));
		const size_t size = rule->inside == vf_list_rules
					    ? vf_list_size(attribute, (int)left)
					    : attribute->nla_len;
		const size_t start = output->length;
		int r = 0;

		if (size < NLA_HDRLEN || size > left)
			return -EBADMSG;
		if (rule->treatment != DROP) {
			buffer_add(output, attribute, NLA_HDRLEN);
			r = rule->inside ? add_attributes(mask, rule->inside, bytes + NLA_HDRLEN,
							  size - NLA_HDRLEN, output)
					 : add_value(mask, rule->treatment, bytes + NLA_HDRLEN,
						     size - NLA_HDRLEN, output);
			if (r < 0 || output->failed)
				return r < 0 ? r : -ENOMEM;
			((struct nlattr *)(output->data + start))->nla_len =
				(uint16_t)(output->length - start);
			buffer_add(output, "\0\0\0", NLA_ALIGN(output->length) - output->length);
		}
		bytes += MIN(NLA_ALIGN(size), left);
		left -= MIN(NLA_ALIGN(size), left);
	}
	return 0;
}

int mask_link_message(struct mask *mask, const struct nlmsghdr *message, size_t size,
		      struct buffer *output)
{
	const size_t headers_size = NLMSG_SPACE(sizeof(struct ifinfomsg));
	CLEANUP(buffer_clear) struct buffer copy = { 0 };
	struct nlmsghdr *header;
	int r;

	if (size < headers_size || size > INT32_MAX || message->nlmsg_len != size ||
	    message->nlmsg_type < RTM_NEWLINK || message->nlmsg_type > RTM_SETLINK)
		return -EBADMSG;
	buffer_add(&copy, message, headers_size);
	r = add_attributes(mask, link_rules, (const uint8_t *)message + headers_size,
			   size - headers_size, &copy);
	if (r < 0 || copy.failed)
		return r < 0 ? r : -ENOMEM;
	header = (struct nlmsghdr *)copy.data;
	header->nlmsg_len = (uint32_t)copy.length;
	header->nlmsg_seq = header->nlmsg_pid = 0;
	buffer_add(output, copy.data, copy.length);
	return output->failed ? -ENOMEM : 0;
}
