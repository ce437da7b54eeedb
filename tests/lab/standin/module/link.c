/* SPDX-License-Identifier: GPL-2.0-only */
/* The link of a PF or VF. */
#include <linux/ethtool.h>
#include <linux/if_arp.h>

#include "standin.h"

#define LARGEST_MTU 9000

static struct net_device_ops pf_link_ops;
static struct net_device_ops vf_link_ops;

bool port_is_up(const struct function *f)
{
	if (family->link == LINK_IPOIB && f->port_guid == 0)
		return false;
	if (f->settings.link_state == IFLA_VF_LINK_STATE_AUTO)
		return f->card->carrier;
	return f->settings.link_state == IFLA_VF_LINK_STATE_ENABLE;
}

static void update_link(struct function *f)
{
	if (!netif_running(f->link) || !port_is_up(f) || f->resetting) {
		netif_carrier_off(f->link);
		return;
	}
	if (family->link == LINK_IPOIB && !netif_carrier_ok(f->link))
		ipoib_join(f);
	netif_carrier_on(f->link);
}

static void update_all_links(struct work_struct *work)
{
	struct function *f;

	rtnl_lock();
	for_each_function(f) {
		if (f->link && f->master)
			netvsc_follow(f);
		if (f->link)
			update_link(f);
	}
	rtnl_unlock();
}

static DECLARE_WORK(link_work, update_all_links);

void links_update(void)
{
	schedule_work(&link_work);
}

static int open_link(struct net_device *link)
{
	struct function *f = function_of(link);

	if (reset_refuses(f))
		return -EBUSY;
	if (family->link == LINK_ETHERNET)
		mac_announce(f, link->dev_addr);
	/* A reset that ended while it was down has left it stopped. */
	netif_start_queue(link);
	links_update();
	return 0;
}

static int close_link(struct net_device *link)
{
	netif_carrier_off(link);
	return 0;
}

/* The switch reads the lists of addresses itself. Without this, nobody could add to them. */
void link_set_filters(struct net_device *link)
{
}

static void describe_link(struct net_device *link, struct ethtool_drvinfo *info)
{
	const struct function *f = function_of(link);

	snprintf(info->driver, sizeof(info->driver), "%s%s",
		 f->vf < 0 ? family->pf_driver : family->vf_driver,
		 family->link == LINK_IPOIB ? "[ib_ipoib]" : "");
	strscpy(info->fw_version, "stand-in");
	strscpy(info->bus_info, pci_name(f->pci));
}

static int report_speed(struct net_device *link, struct ethtool_link_ksettings *settings)
{
	const bool up = netif_carrier_ok(link);

	settings->base.speed = up ? SPEED_MBPS : SPEED_UNKNOWN;
	settings->base.duplex = up ? DUPLEX_FULL : DUPLEX_UNKNOWN;
	return 0;
}

static const struct ethtool_ops link_ethtool_ops = {
	.get_drvinfo = describe_link,
	.get_link = ethtool_op_get_link,
	.get_link_ksettings = report_speed,
};

struct net_device *link_new(struct function *f, const char *name,
			    void (*setup)(struct net_device *))
{
	struct net_device *link = alloc_netdev(sizeof(f), name, NET_NAME_ENUM, setup);

	if (!link)
		return NULL;
	*(struct function **)netdev_priv(link) = f;
	link->hw_features = NETIF_F_SG | NETIF_F_HW_CSUM | NETIF_F_RXCSUM;
	link->features = link->hw_features;
	if (link->type == ARPHRD_ETHER) {
		link->priv_flags |= IFF_UNICAST_FLT | IFF_LIVE_ADDR_CHANGE;
		link->max_mtu = LARGEST_MTU;
	}
	link->needs_free_netdev = true;
	return link;
}

int link_add(struct function *f)
{
	const bool ipoib = family->link == LINK_IPOIB;
	struct net_device *link =
		ipoib ? link_new(f, "ib%d", ipoib_setup) : link_new(f, "eth%d", ether_setup);
	int r;

	if (!link)
		return -ENOMEM;
	SET_NETDEV_DEV(link, &f->pci->dev);
	link->netdev_ops = f->vf < 0 ? &pf_link_ops : &vf_link_ops;
	link->ethtool_ops = &link_ethtool_ops;
	netif_carrier_off(link);

	rtnl_lock();
	if (ipoib)
		ipoib_prepare(f, link);
	else
		mac_at_bind(f, link);
	r = register_netdevice(link);
	if (r == 0)
		switch_plug(&f->link, link);
	else
		free_netdev(link);
	rtnl_unlock();
	links_update();
	return r;
}

void link_remove(struct function *f)
{
	struct net_device *link;

	rtnl_lock();
	link = f->link;
	switch_plug(&f->link, NULL);
	f->resetting = 0;
	if (link)
		unregister_netdevice(link);
	rtnl_unlock();
	cancel_delayed_work_sync(&f->reset_end);
}

int links_init(void)
{
	const bool ipoib = family->link == LINK_IPOIB;

	vf_link_ops = (struct net_device_ops){
		.ndo_open = open_link,
		.ndo_stop = close_link,
		.ndo_start_xmit = switch_send,
		.ndo_set_rx_mode = link_set_filters,
		.ndo_set_mac_address = ipoib ? ipoib_set_address : mac_set_link,
		.ndo_change_mtu = ipoib ? ipoib_set_mtu : NULL,
	};
	pf_link_ops = vf_link_ops;
	settings_offer(&pf_link_ops);
	return ipoib ? rtnl_link_register(&ipoib_kind) : 0;
}

void links_exit(void)
{
	cancel_work_sync(&link_work);
	if (family->link == LINK_IPOIB)
		rtnl_link_unregister(&ipoib_kind);
}
