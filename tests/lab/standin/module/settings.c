/* SPDX-License-Identifier: GPL-2.0-only */
/* What a PF's link takes and reports for its VFs. */
#include "standin.h"

void settings_start(struct function *f)
{
	struct vf_settings *settings = &f->settings;

	rtnl_lock();
	*settings = (struct vf_settings){
		.vlan_protocol = htons(ETH_P_8021Q),
		.spoof_check = family->spoof_check_at_first,
	};
	if (family->hidden_pf || f->card->preset_guids)
		settings->node_guid = settings->port_guid = function_guid(f);
	else if (family->link == LINK_IPOIB)
		settings->link_state = IFLA_VF_LINK_STATE_DISABLE;
	memset(f->all, 0, sizeof(f->all));
	memset(f->ipv6, 0, sizeof(f->ipv6));
	rtnl_unlock();
}

static struct function *find_vf(struct net_device *pf_link, int vf)
{
	const struct function *pf = function_of(pf_link);

	return vf >= 0 && vf < pci_num_vf(pf->pci) ? &pf->card->functions[1 + vf] : NULL;
}

static int get_vf_config(struct net_device *pf_link, int vf, struct ifla_vf_info *info)
{
	const struct function *f = find_vf(pf_link, vf);

	if (!f)
		return -EINVAL;
	info->vf = vf;
	info->linkstate = f->settings.link_state;
	info->spoofchk = f->settings.spoof_check;
	info->trusted = f->settings.trusted;
	info->vlan = f->settings.vlan;
	info->qos = f->settings.qos;
	info->min_tx_rate = f->settings.min_rate;
	info->max_tx_rate = f->settings.max_rate;
	if (family->link == LINK_IPOIB)
		info->vlan_proto = 0;
	else if (!family->hides_vlan_protocol)
		info->vlan_proto = f->settings.vlan_protocol;
	/* IPoIB gives the PF's own address for every VF. */
	if (family->link == LINK_IPOIB)
		memcpy(info->mac, pf_link->dev_addr, pf_link->addr_len);
	else
		ether_addr_copy(info->mac, mac_reported(f));
	return 0;
}

static int get_vf_statistics(struct net_device *pf_link, int vf, struct ifla_vf_stats *statistics)
{
	const struct function *f = find_vf(pf_link, vf);

	if (!f)
		return -EINVAL;
	statistics->rx_packets = f->all[RECEIVED].packets;
	statistics->rx_bytes = f->all[RECEIVED].bytes;
	statistics->tx_packets = f->all[SENT].packets;
	statistics->tx_bytes = f->all[SENT].bytes;
	statistics->tx_dropped = f->dropped;
	return 0;
}

static int set_vf_mac(struct net_device *pf_link, int vf, u8 *mac)
{
	struct function *f = find_vf(pf_link, vf);

	return f ? mac_set_admin(f, mac) : -EINVAL;
}

static int set_vf_vlan(struct net_device *pf_link, int vf, u16 vlan, u8 qos, __be16 protocol)
{
	struct function *f = find_vf(pf_link, vf);

	if (!f || vlan >= VLAN_N_VID || qos > 7)
		return -EINVAL;
	if (protocol != htons(ETH_P_8021Q) &&
	    !(protocol == htons(ETH_P_8021AD) && family->takes_8021ad))
		return -EPROTONOSUPPORT;
	if (vlan == f->settings.vlan && qos == f->settings.qos &&
	    (protocol == f->settings.vlan_protocol || family->hides_vlan_protocol))
		return 0;
	f->settings.vlan = vlan;
	f->settings.qos = qos;
	f->settings.vlan_protocol = protocol;
	reset_begin(f);
	return 0;
}

static u64 other_min_rates(const struct function *f)
{
	u64 sum = 0;

	for (int i = 0; i < pci_num_vf(f->card->functions[0].pci); i++)
		if (i != f->vf)
			sum += f->card->functions[1 + i].settings.min_rate;
	return sum;
}

static int set_vf_rates(struct net_device *pf_link, int vf, int min_rate, int max_rate)
{
	struct function *f = find_vf(pf_link, vf);
	int speed;

	if (!f || (min_rate && !family->takes_min_rate))
		return -EINVAL;
	speed = f->card->carrier ? SPEED_MBPS : 0;
	if (family->rates_need_speed && max(min_rate, max_rate) > speed)
		return -EINVAL;
	if (family->sums_min_rates && other_min_rates(f) + min_rate > speed)
		return -EINVAL;
	f->settings.min_rate = min_rate;
	f->settings.max_rate = max_rate;
	return 0;
}

static int set_vf_spoof_check(struct net_device *pf_link, int vf, bool on)
{
	struct function *f = find_vf(pf_link, vf);

	if (!f)
		return -EINVAL;
	f->settings.spoof_check = on;
	return 0;
}

static int set_vf_trust(struct net_device *pf_link, int vf, bool on)
{
	struct function *f = find_vf(pf_link, vf);

	if (!f)
		return -EINVAL;
	if (f->settings.trusted != on)
		reset_begin(f);
	f->settings.trusted = on;
	return 0;
}

static int set_vf_link_state(struct net_device *pf_link, int vf, int state)
{
	struct function *f = find_vf(pf_link, vf);

	if (!f || state < 0 || state > IFLA_VF_LINK_STATE_DISABLE)
		return -EINVAL;
	f->settings.link_state = state;
	links_update();
	return 0;
}

static int set_vf_guid(struct net_device *pf_link, int vf, u64 guid, int type)
{
	struct function *f = find_vf(pf_link, vf);

	if (!f)
		return -EINVAL;
	if (type == IFLA_VF_IB_NODE_GUID)
		f->settings.node_guid = f->settings.reported_node_guid = guid;
	else
		f->settings.port_guid = f->settings.reported_port_guid = guid;
	return 0;
}

static int get_vf_guids(struct net_device *pf_link, int vf, struct ifla_vf_guid *node,
			struct ifla_vf_guid *port)
{
	const struct function *f = find_vf(pf_link, vf);

	if (!f)
		return -EINVAL;
	node->guid = f->settings.reported_node_guid;
	port->guid = f->settings.reported_port_guid;
	return 0;
}

void settings_offer(struct net_device_ops *ops)
{
	if (family->no_vf_list)
		return;
	ops->ndo_get_vf_config = get_vf_config;
	ops->ndo_set_vf_link_state = set_vf_link_state;
	if (!family->no_vf_statistics)
		ops->ndo_get_vf_stats = get_vf_statistics;
	if (family->link == LINK_IPOIB) {
		ops->ndo_set_vf_guid = set_vf_guid;
		ops->ndo_get_vf_guid = get_vf_guids;
		return;
	}
	ops->ndo_set_vf_mac = set_vf_mac;
	ops->ndo_set_vf_vlan = set_vf_vlan;
	ops->ndo_set_vf_rate = set_vf_rates;
	ops->ndo_set_vf_spoofchk = set_vf_spoof_check;
	ops->ndo_set_vf_trust = set_vf_trust;
}
