/* SPDX-License-Identifier: GPL-2.0-only */
/* Hyper-V's synthetic link. It has its VF's MAC, enslaves it, passes changes on to it, and fetches
 * it into whichever namespace it is in itself. It carries traffic without the VF too. */
#include <linux/ethtool.h>

#include "standin.h"

static const struct bus_type vmbus = { .name = "vmbus" };
static struct device_driver netvsc_driver = { .name = "hv_netvsc", .bus = &vmbus };

static struct net_device *joined_vf(struct net_device *master)
{
	struct net_device *link = function_of(master)->link;

	return link && netdev_master_upper_dev_get(link) == master ? link : NULL;
}

static void join_vf(struct net_device *master, struct net_device *link)
{
	if (WARN_ON(netdev_master_upper_dev_link(link, master, NULL, NULL, NULL)))
		return;
	link->flags |= IFF_SLAVE;
	link->priv_flags |= IFF_NO_ADDRCONF;
	dev_set_mtu(link, master->mtu);
	dev_change_flags(link, master->flags | IFF_SLAVE, NULL);
}

void netvsc_follow(struct function *f)
{
	if (!net_eq(dev_net(f->link), dev_net(f->master)) &&
	    (f->hold_follow || dev_change_net_namespace(f->link, dev_net(f->master), "eth%d") < 0))
		return;
	if (!netdev_master_upper_dev_get(f->link))
		join_vf(f->master, f->link);
}

static int open_master(struct net_device *master)
{
	return joined_vf(master) ? dev_open(joined_vf(master), NULL) : 0;
}

static int close_master(struct net_device *master)
{
	if (joined_vf(master))
		dev_close(joined_vf(master));
	return 0;
}

static int set_master_mtu(struct net_device *master, int mtu)
{
	const int r = joined_vf(master) ? dev_set_mtu(joined_vf(master), mtu) : 0;

	if (r == 0)
		WRITE_ONCE(master->mtu, mtu);
	return r;
}

static int set_master_mac(struct net_device *master, void *address)
{
	const int r = joined_vf(master) ? dev_set_mac_address(joined_vf(master), address, NULL) : 0;

	return r ?: eth_mac_addr(master, address);
}

static const struct net_device_ops master_ops = {
	.ndo_open = open_master,
	.ndo_stop = close_master,
	.ndo_start_xmit = switch_send,
	.ndo_set_rx_mode = link_set_filters,
	.ndo_change_mtu = set_master_mtu,
	.ndo_set_mac_address = set_master_mac,
};

/* The kernel names the parent device's driver. */
static const struct ethtool_ops master_ethtool_ops = { .get_link = ethtool_op_get_link };

/* A change of namespace unregisters a link and registers it again. */
static int on_netvsc_event(struct notifier_block *block, unsigned long event, void *details)
{
	struct net_device *link = netdev_notifier_info_to_dev(details);
	struct net_device *master = netdev_master_upper_dev_get(link);

	if (event == NETDEV_UNREGISTER && master && master->netdev_ops == &master_ops)
		netdev_upper_dev_unlink(link, master);
	if (event == NETDEV_REGISTER)
		links_update();
	return NOTIFY_DONE;
}

static struct notifier_block netvsc_listener = { .notifier_call = on_netvsc_event };

static void free_channel(struct device *channel)
{
	kfree(channel);
}

static int add_master(struct function *f, struct device *channel)
{
	struct net_device *master = link_new(f, "eth%d", ether_setup);
	u8 mac[ETH_ALEN];
	int r;

	if (!master)
		return -ENOMEM;
	SET_NETDEV_DEV(master, channel);
	master->netdev_ops = &master_ops;
	master->ethtool_ops = &master_ethtool_ops;
	u64_to_ether_addr(function_mac(f), mac);
	eth_hw_addr_set(master, mac);
	rtnl_lock();
	r = register_netdevice(master);
	if (r == 0)
		switch_plug(&f->master, master);
	else
		free_netdev(master);
	rtnl_unlock();
	return r;
}

int netvsc_add(struct function *f)
{
	struct device *channel = kzalloc(sizeof(*channel), GFP_KERNEL);
	int r;

	if (!channel)
		return -ENOMEM;
	channel->bus = &vmbus;
	channel->release = free_channel;
	dev_set_name(channel, "00000000-0000-0000-0000-%012llx", function_mac(f));
	r = device_register(channel);
	if (r < 0) {
		put_device(channel);
		return r;
	}
	r = add_master(f, channel);
	if (r < 0)
		device_unregister(channel);
	return r;
}

/* After its VF has gone. */
void netvsc_remove(struct function *f)
{
	struct net_device *master = f->master;
	struct device *channel;

	if (!master)
		return;
	channel = master->dev.parent;
	rtnl_lock();
	switch_plug(&f->master, NULL);
	unregister_netdevice(master);
	rtnl_unlock();
	device_unregister(channel);
}

int netvsc_init(void)
{
	int r;

	if (!family->netvsc)
		return 0;
	r = bus_register(&vmbus);
	if (r < 0)
		return r;
	r = driver_register(&netvsc_driver);
	if (r == 0) {
		r = register_netdevice_notifier(&netvsc_listener);
		if (r < 0)
			driver_unregister(&netvsc_driver);
	}
	if (r < 0)
		bus_unregister(&vmbus);
	return r;
}

void netvsc_exit(void)
{
	if (!family->netvsc)
		return;
	unregister_netdevice_notifier(&netvsc_listener);
	driver_unregister(&netvsc_driver);
	bus_unregister(&vmbus);
}
