/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/link/masters.h"

#include <linux/if_bonding.h>
#include <linux/if_link.h>
#include <linux/rtnetlink.h>

#include "base/error.h"
#include "base/text.h"
#include "kernel/link/link.h"
#include "kernel/netlink/message.h"
#include "model/link_options.h"

/* Peers depend on these after a failover, and the first may be lost. One goes out each miimon. */
#define ANNOUNCEMENTS 3

struct request {
	struct nl_msg *message;
	struct nlattr *info, *data;
};

/* Leaves it open for the attributes of its kind. Without a name, it changes a link that exists. */
static struct request begin(const char *kind, int ifindex, const char *name, uint32_t mtu)
{
	struct request request = {
		.message = link_request(RTM_NEWLINK, name ? NLM_F_CREATE | NLM_F_EXCL : 0, ifindex),
	};

	if (name)
		netlink_put_text(&request.message, IFLA_IFNAME, name);
	netlink_put_nonzero(&request.message, IFLA_MTU, mtu);
	request.info = netlink_nest_start(&request.message, IFLA_LINKINFO);
	netlink_put_text(&request.message, IFLA_INFO_KIND, kind);
	request.data = netlink_nest_start(&request.message, IFLA_INFO_DATA);
	return request;
}

static int send_request(struct netlink *netlink, struct request *request, struct error *error)
{
	netlink_nest_end(&request->message, request->data);
	netlink_nest_end(&request->message, request->info);
	return netlink_send(netlink, request->message, NULL, NULL, error);
}

static int explain(int r, const char *what, const char *name, const char *module,
		   struct error *error)
{
	if (r == -EEXIST)
		error_set(error, r, "the workload has a link of that name already");
	else if (r == -EOPNOTSUPP)
		error_set(error, r, "the kernel lacks the module %s", module);
	return r < 0 ? error_prefix(error, r, "cannot make the %s %s", what, name) : 0;
}

int master_add_bond(struct netlink *netlink, const struct bond *bond, uint32_t mtu,
		    struct error *error)
{
	CLEANUP(link_clear) struct link link = { 0 };
	struct request request = begin("bond", (int)bond->ifindex, bond->name, mtu);
	const uint8_t mode = BOND_MODE_ACTIVEBACKUP, announcements = ANNOUNCEMENTS;
	const uint8_t fail_over_mac = (uint8_t)bond->fail_over_mac;
	int r;

	netlink_put(&request.message, IFLA_BOND_MODE, &mode, sizeof(mode));
	netlink_put_u32(&request.message, IFLA_BOND_MIIMON, bond->miimon_msec);
	netlink_put(&request.message, IFLA_BOND_FAIL_OVER_MAC, &fail_over_mac, sizeof(uint8_t));
	netlink_put(&request.message, IFLA_BOND_NUM_PEER_NOTIF, &announcements, sizeof(uint8_t));
	r = send_request(netlink, &request, error);
	if (r == -EEXIST && link_get(netlink, (int)bond->ifindex, &link, NULL) == 0 &&
	    text_equal(link.kind, "bond"))
		return 0;
	return explain(r, "bond", bond->name, "bonding", error);
}

int master_add_vrf(struct netlink *netlink, const struct vrf *vrf, struct error *error)
{
	CLEANUP(link_clear) struct link link = { 0 };
	struct request request = begin("vrf", vrf_ifindex(vrf), vrf->name, 0);
	int r;

	netlink_put_u32(&request.message, IFLA_VRF_TABLE, vrf->table);
	r = send_request(netlink, &request, error);
	if (r != -EEXIST || link_get(netlink, vrf_ifindex(vrf), &link, NULL) < 0)
		return explain(r, "VRF", vrf->name, "vrf", error);
	if (text_equal(link.kind, "vrf") && text_equal(link.name, vrf->name))
		return 0;
	return error_set(error, r, "cannot make the VRF %s: its table, %u, is that of %s",
			 vrf->name, vrf->table, link.name);
}

int master_set(struct netlink *netlink, int ifindex, int master, struct error *error)
{
	struct nl_msg *message = link_request(RTM_SETLINK, 0, ifindex);

	netlink_put_u32(&message, IFLA_MASTER, (uint32_t)master);
	return link_ask_driver(netlink, ifindex, message, error);
}

int master_choose_leg(struct netlink *netlink, int bond, int leg, struct error *error)
{
	struct request request = begin("bond", bond, NULL, 0);

	netlink_put_u32(&request.message, IFLA_BOND_ACTIVE_SLAVE, (uint32_t)leg);
	return send_request(netlink, &request, error);
}

int master_count_links(struct netlink *netlink, int master, struct error *error)
{
	CLEANUP(links_clear) struct links links = { 0 };
	const int r = link_list(netlink, &links, error);
	int count = 0;

	for (size_t i = 0; i < links.count; i++)
		count += links.items[i].master == master;
	return r < 0 ? r : count;
}

int master_remove(struct netlink *netlink, int master, struct error *error)
{
	const int r =
		netlink_send(netlink, link_request(RTM_DELLINK, 0, master), NULL, NULL, error);

	return r == -ENODEV ? 0 : r;
}
