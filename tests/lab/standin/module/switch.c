/* SPDX-License-Identifier: GPL-2.0-only */
/* One switch joins every link of both cards. It enforces the VFs' settings, and counts. */
#include "standin.h"

static DEFINE_SPINLOCK(switch_lock);

void switch_plug(struct net_device **socket, struct net_device *link)
{
	spin_lock_bh(&switch_lock);
	*socket = link;
	spin_unlock_bh(&switch_lock);
}

static void count_frame(struct function *f, enum direction direction, const struct sk_buff *frame)
{
	f->all[direction].packets++;
	f->all[direction].bytes += frame->len;
	if (frame->protocol == htons(ETH_P_IPV6)) {
		f->ipv6[direction].packets++;
		f->ipv6[direction].bytes += frame->len;
	}
}

static bool has_port_vlan(const struct function *f)
{
	return f->settings.vlan || f->settings.qos;
}

static bool may_send(const struct function *f, const struct sk_buff *frame)
{
	const struct ethhdr *header = (const void *)frame->data;

	if (family->link == LINK_IPOIB)
		return true;
	if (has_port_vlan(f) && eth_type_vlan(header->h_proto))
		return false;
	if (f->card->one_mac && ether_addr_to_u64(header->h_source) != function_mac(f))
		return false;
	return !f->settings.spoof_check ||
	       ether_addr_equal(header->h_source, family->checks_admin_mac ? f->settings.admin_mac
									   : frame->dev->dev_addr);
}

static bool ethernet_accepts(const struct net_device *to, const struct sk_buff *frame)
{
	const struct ethhdr *header = (const void *)frame->data;

	return is_multicast_ether_addr(header->h_dest) ||
	       ether_addr_equal(header->h_dest, to->dev_addr) || !netdev_uc_empty(to) ||
	       to->flags & IFF_PROMISC;
}

/* The frame as the receiver sees it, or NULL if that is in another VLAN. */
static struct sk_buff *ethernet_unwrap(struct sk_buff *frame, const struct function *from,
				       const struct function *to, struct net_device *link)
{
	if (__dev_forward_skb(link, frame) != 0)
		return NULL;
	skb_reset_network_header(frame);
	if (has_port_vlan(from))
		__vlan_hwaccel_put_tag(frame, from->settings.vlan_protocol,
				       from->settings.vlan | from->settings.qos << VLAN_PRIO_SHIFT);
	else if (eth_type_vlan(frame->protocol))
		frame = skb_vlan_untag(frame);
	if (!frame || !to->settings.vlan)
		return frame;
	if (skb_vlan_tag_present(frame) && frame->vlan_proto == to->settings.vlan_protocol &&
	    skb_vlan_tag_get_id(frame) == to->settings.vlan) {
		__vlan_hwaccel_clear_tag(frame);
		return frame;
	}
	consume_skb(frame);
	return NULL;
}

static void deliver(const struct sk_buff *frame, const struct function *from, struct function *to)
{
	struct net_device *link = to->master ?: to->link;
	const bool ipoib = family->link == LINK_IPOIB;
	struct sk_buff *copy;

	if (!link || !netif_running(link) || !netif_carrier_ok(link) ||
	    !(ipoib ? ipoib_accepts(link, frame) : ethernet_accepts(link, frame)))
		return;
	copy = skb_copy(frame, GFP_ATOMIC);
	if (copy && ipoib)
		ipoib_unwrap(copy, link);
	else if (copy)
		copy = ethernet_unwrap(copy, from, to, link);
	if (!copy)
		return;
	count_frame(to, RECEIVED, frame);
	DEV_STATS_INC(link, rx_packets);
	DEV_STATS_ADD(link, rx_bytes, frame->len);
	netif_rx(copy);
}

static void forward(const struct sk_buff *frame, struct function *from)
{
	struct function *to;

	count_frame(from, SENT, frame);
	for_each_function(to)
		if (to != from &&
		    (to->card == from->card || (to->card->carrier && from->card->carrier)))
			deliver(frame, from, to);
}

netdev_tx_t switch_send(struct sk_buff *frame, struct net_device *link)
{
	struct function *from = function_of(link);

	if (!netif_carrier_ok(link) || !pskb_may_pull(frame, link->hard_header_len) ||
	    (frame->ip_summed == CHECKSUM_PARTIAL && skb_checksum_help(frame) < 0)) {
		DEV_STATS_INC(link, tx_dropped);
		kfree_skb(frame);
		return NETDEV_TX_OK;
	}
	/* The sender cannot tell what the switch drops. */
	DEV_STATS_INC(link, tx_packets);
	DEV_STATS_ADD(link, tx_bytes, frame->len);
	spin_lock(&switch_lock);
	if (may_send(from, frame))
		forward(frame, from);
	else
		from->dropped++;
	spin_unlock(&switch_lock);
	consume_skb(frame);
	return NETDEV_TX_OK;
}
