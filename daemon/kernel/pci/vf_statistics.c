/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/pci/vf_statistics.h"

#include <linux/rtnetlink.h>
#include <string.h>

#include "base/error.h"
#include "kernel/link/link_message.h"
#include "kernel/netlink/message.h"

int vf_statistics_parse(const struct nlmsghdr *message, struct vf_statistics *ret)
{
	CLEANUP(vf_list_clear) struct vf_list list = { 0 };
	CLEANUP(vf_statistics_clear) struct vf_statistics statistics = { 0 };
	const int r = vf_list_parse(message, &list);

	/* A driver that lists no VFs counts nothing for them. */
	if (r < 0 && r != -EOPNOTSUPP)
		return r;
	for (size_t i = 0; i < list.count; i++)
		if (ARRAY_APPEND(statistics.items, statistics.count, list.items[i].counters) < 0)
			return -ENOMEM;
	*ret = TAKE_STRUCT(statistics);
	return 0;
}

static int keep_statistics(struct nlmsghdr *message, void *userdata)
{
	vf_statistics_clear(userdata);
	return vf_statistics_parse(message, userdata);
}

int vf_statistics_read(struct netlink *host, int pf_ifindex, struct vf_statistics *ret,
		       struct error *error)
{
	CLEANUP(vf_statistics_clear) struct vf_statistics statistics = { 0 };
	struct nl_msg *message;
	int r;

	if (pf_ifindex <= 0)
		return error_set(error, -ENODEV, "the PF has no link");
	message = link_request(RTM_GETLINK, 0, pf_ifindex);
	netlink_put_u32(&message, IFLA_EXT_MASK, RTEXT_FILTER_VF);
	r = netlink_send(host, message, keep_statistics, &statistics, error);
	if (r < 0)
		return error_prefix(error, r, "cannot read the statistics of the PF's VFs");
	*ret = TAKE_STRUCT(statistics);
	return 0;
}

const struct vf_counters *vf_statistics_find(const struct vf_statistics *statistics, uint32_t index)
{
	for (size_t i = 0; i < statistics->count; i++)
		if (statistics->items[i].index == index)
			return &statistics->items[i];
	return NULL;
}

static int keep_link_counters(struct nlmsghdr *message, void *userdata)
{
	struct nlattr *attribute =
		link_reply_header(message)
			? nlmsg_find_attr(message, sizeof(struct ifinfomsg), IFLA_STATS64)
			: NULL;
	struct vf_counters *counters = userdata;
	struct rtnl_link_stats64 stats = { 0 };

	if (!attribute)
		return 0;
	/* The struct has grown over time. */
	nla_memcpy(&stats, attribute, sizeof(stats));
	*counters = (struct vf_counters){ .value = { [VF_RX_BYTES] = stats.rx_bytes,
						     [VF_TX_BYTES] = stats.tx_bytes,
						     [VF_RX_PACKETS] = stats.rx_packets,
						     [VF_TX_PACKETS] = stats.tx_packets,
						     [VF_RX_DROPPED] = stats.rx_dropped,
						     [VF_TX_DROPPED] = stats.tx_dropped } };
	memset(counters->present, true, sizeof(counters->present));
	return 0;
}

int link_counters_read(struct netlink *netlink, int ifindex, struct vf_counters *ret,
		       struct error *error)
{
	int r;

	*ret = (struct vf_counters){ 0 };
	r = netlink_send(netlink, link_request(RTM_GETLINK, 0, ifindex), keep_link_counters, ret,
			 error);
	return r < 0 ? error_prefix(error, r, "cannot read its counters") : 0;
}
