/* SPDX-License-Identifier: GPL-2.0-only */
/* How the admin MAC and the MAC of a VF's link bear on each other. */
#include "standin.h"

bool mac_is_bound(const struct function *f)
{
	return family->mac != MAC_SEPARATE && f->settings.mac_from_pf && !f->settings.trusted;
}

const u8 *mac_reported(const struct function *f)
{
	if (family->reports_link_mac && !f->settings.mac_from_pf)
		return f->settings.announced_mac;
	return f->settings.admin_mac;
}

void mac_announce(struct function *f, const u8 *mac)
{
	ether_addr_copy(f->settings.announced_mac, mac);
	if (family->mac == MAC_RESETS)
		ether_addr_copy(f->settings.admin_mac, mac);
}

void mac_at_bind(struct function *f, struct net_device *link)
{
	u8 own[ETH_ALEN];

	u64_to_ether_addr(function_mac(f), own);
	if (f->vf < 0 || family->hidden_pf || family->no_vf_list)
		eth_hw_addr_set(link, own);
	else if (is_zero_ether_addr(mac_reported(f)))
		eth_hw_addr_random(link);
	else
		eth_hw_addr_set(link, mac_reported(f));
	/* iavf announces nothing until it is opened or reset. */
	if (family->mac != MAC_RESETS)
		mac_announce(f, link->dev_addr);
}

static void take_admin_mac(struct function *f)
{
	const u8 *mac = f->settings.admin_mac;

	if (!f->link || is_zero_ether_addr(mac) || ether_addr_equal(mac, f->link->dev_addr))
		return;
	eth_hw_addr_set(f->link, mac);
	mac_announce(f, mac);
	call_netdevice_notifiers(NETDEV_CHANGEADDR, f->link);
}

void mac_after_reset(struct function *f)
{
	if (!is_zero_ether_addr(f->settings.admin_mac))
		ether_addr_copy(f->link->perm_addr, f->settings.admin_mac);
	take_admin_mac(f);
	mac_announce(f, f->link->dev_addr);
}

/* mlx5 makes a RoCE VF's node GUID from its admin MAC. */
static u64 guid_from_mac(const u8 *mac)
{
	const u64 number = ether_addr_to_u64(mac);

	return (number >> 24) << 40 | 0xfffeULL << 24 | (number & 0xffffff);
}

int mac_set_admin(struct function *f, const u8 *mac)
{
	if (is_multicast_ether_addr(mac))
		return -EINVAL;
	if (family->skips_same_mac && ether_addr_equal(mac, f->settings.admin_mac))
		return 0;
	ether_addr_copy(f->settings.admin_mac, mac);
	f->settings.mac_from_pf = !is_zero_ether_addr(mac);
	if (family->mac == MAC_FOLLOWS)
		take_admin_mac(f);
	else if (family->mac == MAC_RESETS)
		reset_begin(f);
	else
		f->settings.node_guid = guid_from_mac(mac);
	return 0;
}

int mac_set_link(struct net_device *link, void *address)
{
	struct function *f = function_of(link);
	const u8 *mac = (const u8 *)((struct sockaddr *)address)->sa_data;

	if (!is_valid_ether_addr(mac))
		return -EADDRNOTAVAIL;
	if (reset_refuses(f))
		return -EAGAIN;
	if (mac_is_bound(f) && !ether_addr_equal(mac, f->settings.admin_mac))
		return family->mac == MAC_RESETS ? -EACCES : -EADDRNOTAVAIL;
	eth_hw_addr_set(link, mac);
	mac_announce(f, mac);
	return 0;
}
