/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/ip/ip_nexthop.h"

#include <linux/nexthop.h>
#include <linux/rtnetlink.h>

#include "base/array.h"
#include "base/error.h"
#include "kernel/ip/ip_message.h"
#include "kernel/netlink/message.h"

static int get_members(const struct nlattr *group, struct ip_nexthop *nexthop)
{
	const struct nexthop_grp *members = nla_data(group);
	const size_t count = (size_t)nla_len(group) / sizeof(*members);

	if (count == 0 || count * sizeof(*members) != (size_t)nla_len(group))
		return -EBADMSG;
	nexthop->members = calloc(count, sizeof(*nexthop->members));
	if (!nexthop->members)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++)
		nexthop->members[i] = members[i].id;
	nexthop->member_count = count;
	return 0;
}

int ip_nexthop_parse(struct nlmsghdr *message, struct ip_nexthop *ret)
{
	struct nlattr *attributes[NHA_MAX + 1];
	struct ip_nexthop nexthop = { 0 };
	int r;

	r = ip_message_parse(message, RTM_NEWNEXTHOP, sizeof(struct nhmsg), attributes, NHA_MAX);
	if (r < 0)
		return r;
	if (!netlink_get(attributes[NHA_ID], &nexthop.id, sizeof(uint32_t)) ||
	    !netlink_get(attributes[NHA_OIF], &nexthop.ifindex, sizeof(int)))
		return -EBADMSG;
	nexthop.protocol = ((const struct nhmsg *)nlmsg_data(message))->nh_protocol;
	r = attributes[NHA_GROUP] ? get_members(attributes[NHA_GROUP], &nexthop) : 0;
	if (r < 0)
		return r;
	*ret = nexthop;
	return 0;
}

void ip_nexthop_clear(struct ip_nexthop *nexthop)
{
	free(nexthop->members);
	*nexthop = (struct ip_nexthop){ 0 };
}

static int collect_nexthop(struct nlmsghdr *message, void *userdata)
{
	struct ip_nexthops *nexthops = userdata;
	struct ip_nexthop nexthop = { 0 };
	int r = ip_nexthop_parse(message, &nexthop);

	if (r == 0)
		r = ARRAY_APPEND(nexthops->items, nexthops->count, nexthop);
	if (r < 0)
		ip_nexthop_clear(&nexthop);
	return r;
}

static void discard_nexthops(void *userdata)
{
	ip_nexthops_clear(userdata);
}

int ip_nexthops_read(struct netlink *netlink, struct ip_nexthops *ret, struct error *error)
{
	CLEANUP(ip_nexthops_clear) struct ip_nexthops nexthops = { 0 };
	const struct nhmsg header = { .nh_family = AF_UNSPEC };
	const struct ip_dump dump = {
		.type = RTM_GETNEXTHOP,
		.header = &header,
		.header_size = sizeof(header),
		.reply = collect_nexthop,
		.restart = discard_nexthops,
		.userdata = &nexthops,
	};
	const int r = ip_message_dump(netlink, &dump, error);

	if (r < 0)
		return error_prefix(error, r, "cannot list the nexthops");
	*ret = TAKE_STRUCT(nexthops);
	return 0;
}

const struct ip_nexthop *ip_nexthops_find(const struct ip_nexthops *nexthops, uint32_t id)
{
	for (size_t i = 0; i < nexthops->count; i++)
		if (nexthops->items[i].id == id)
			return &nexthops->items[i];
	return NULL;
}

void ip_nexthops_clear(struct ip_nexthops *nexthops)
{
	for (size_t i = 0; i < nexthops->count; i++)
		ip_nexthop_clear(&nexthops->items[i]);
	free(nexthops->items);
	*nexthops = (struct ip_nexthops){ 0 };
}
