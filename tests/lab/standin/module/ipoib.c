/* SPDX-License-Identifier: GPL-2.0-only */
/* What makes a link IPoIB: its long addresses, its broadcast group, and that group's MTU. */
#include <linux/if_arp.h>
#include <linux/if_infiniband.h>
#include <linux/unaligned.h>

#include "standin.h"

#define PORT_MTU 4092
/* An address is a queue pair's number, a subnet prefix and a port GUID. */
#define PREFIX_AT 4
#define GUID_AT 12
#define PKEY_AT 8
#define MULTICAST_QUEUE_PAIR 0x00ffffff

struct ipoib_frame {
	u8 to[INFINIBAND_ALEN];
	__be16 protocol;
	u16 unused;
};

static int add_ipoib_header(struct sk_buff *frame, struct net_device *link, unsigned short protocol,
			    const void *to, const void *from, unsigned int length)
{
	struct ipoib_frame *header = skb_push(frame, sizeof(*header));

	*header = (struct ipoib_frame){ .protocol = htons(protocol) };
	memcpy(header->to, to ?: link->broadcast, INFINIBAND_ALEN);
	return sizeof(*header);
}

static const struct header_ops ipoib_header_ops = { .create = add_ipoib_header };

static bool is_for_group(const struct ipoib_frame *header)
{
	return get_unaligned_be32(header->to) == MULTICAST_QUEUE_PAIR;
}

bool ipoib_accepts(const struct net_device *to, const struct sk_buff *frame)
{
	const struct ipoib_frame *header = (const void *)frame->data;

	if (memcmp(to->broadcast, frame->dev->broadcast, INFINIBAND_ALEN) != 0)
		return false;
	return is_for_group(header) || memcmp(header->to, to->dev_addr, INFINIBAND_ALEN) == 0;
}

void ipoib_unwrap(struct sk_buff *frame, struct net_device *to)
{
	const struct ipoib_frame *header = (const void *)frame->data;

	skb_scrub_packet(frame, true);
	frame->dev = to;
	frame->protocol = header->protocol;
	frame->pkt_type = is_for_group(header) ? PACKET_BROADCAST : PACKET_HOST;
	skb_reset_mac_header(frame);
	skb_pull(frame, sizeof(*header));
}

static size_t ipoib_details_size(const struct net_device *link)
{
	return 2UL * nla_total_size(sizeof(u16));
}

static int put_ipoib_details(struct sk_buff *message, const struct net_device *link)
{
	return nla_put_u16(message, IFLA_IPOIB_PKEY, function_of(link)->card->pkey)
		       ?: nla_put_u16(message, IFLA_IPOIB_MODE, IPOIB_MODE_DATAGRAM);
}

/* It has a kind, as virtual links do, and yet returns to the host when its namespace ends. */
struct rtnl_link_ops ipoib_kind = {
	.kind = "ipoib",
	.netns_refund = true,
	.get_size = ipoib_details_size,
	.fill_info = put_ipoib_details,
};

void ipoib_setup(struct net_device *link)
{
	link->type = ARPHRD_INFINIBAND;
	link->flags = IFF_BROADCAST | IFF_MULTICAST;
	link->addr_len = INFINIBAND_ALEN;
	link->hard_header_len = link->min_header_len = sizeof(struct ipoib_frame);
	link->header_ops = &ipoib_header_ops;
	link->rtnl_link_ops = &ipoib_kind;
	link->tx_queue_len = 256;
	link->min_mtu = ETH_MIN_MTU;
	link->mtu = link->max_mtu = PORT_MTU;
}

/* No event tells of this. */
void ipoib_set_pkey(struct net_device *link, u16 pkey)
{
	put_unaligned_be16(pkey | 0x8000, link->broadcast + PKEY_AT);
}

void ipoib_prepare(struct function *f, struct net_device *link)
{
	u8 address[INFINIBAND_ALEN] = { 0 };

	/* Each bind has another queue pair. */
	put_unaligned_be32(0x100 + f->probes, address);
	put_unaligned_be16(0xfe80, address + PREFIX_AT);
	put_unaligned_be64(f->port_guid, address + GUID_AT);
	dev_addr_set(link, address);

	put_unaligned_be32(MULTICAST_QUEUE_PAIR, link->broadcast);
	put_unaligned_be32(0xff12401b, link->broadcast + PREFIX_AT);
	put_unaligned_be32(U32_MAX, link->broadcast + INFINIBAND_ALEN - sizeof(u32));
	ipoib_set_pkey(link, f->card->pkey);
	f->asked_mtu = f->joined_mtu = PORT_MTU;
}

/* It succeeds even if the group allows less. */
int ipoib_set_mtu(struct net_device *link, int mtu)
{
	struct function *f = function_of(link);

	f->asked_mtu = mtu;
	WRITE_ONCE(link->mtu, min(f->asked_mtu, f->joined_mtu));
	return 0;
}

void ipoib_join(struct function *f)
{
	f->joined_mtu = f->card->group_mtu;
	dev_set_mtu(f->link, min(f->asked_mtu, f->joined_mtu));
}

/* Only the GUID may change, and only while the link is down. */
int ipoib_set_address(struct net_device *link, void *address)
{
	const u8 *wanted = (const u8 *)address + offsetof(struct sockaddr, sa_data);

	if (netif_running(link))
		return -EBUSY;
	if (memcmp(wanted, link->dev_addr, GUID_AT) != 0 || !get_unaligned_be64(wanted + GUID_AT))
		return -EINVAL;
	dev_addr_set(link, wanted);
	return 0;
}
