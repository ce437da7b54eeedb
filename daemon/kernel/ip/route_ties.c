/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/ip/route_ties.h"

#include <linux/if.h>
#include <linux/nexthop.h>
#include <linux/rtnetlink.h>
#include <string.h>

#include "base/array.h"
#include "kernel/ip/ip_address.h"
#include "kernel/ip/ip_message.h"
#include "kernel/ip/ip_route.h"
#include "kernel/netlink/message.h"

static int compare(const struct route_tie *a, const struct route_tie *b)
{
	if (a->ifindex != b->ifindex)
		return a->ifindex < b->ifindex ? -1 : 1;
	if (a->nexthop_id != b->nexthop_id)
		return a->nexthop_id < b->nexthop_id ? -1 : 1;
	if (a->kind != b->kind)
		return a->kind < b->kind ? -1 : 1;
	if (a->kind == TIE_SOURCE)
		return memcmp(&a->source, &b->source, sizeof(a->source));
	if (a->kind == TIE_DEFAULT && a->table != b->table)
		return a->table < b->table ? -1 : 1;
	if (a->kind == TIE_DEFAULT && a->metric != b->metric)
		return a->metric < b->metric ? -1 : 1;
	if (a->kind == TIE_DEFAULT && a->partial != b->partial)
		return a->partial ? 1 : -1;
	/* Each family has its own default routes, and treats a multipath route differently. */
	return a->kind == TIE_DEFAULT || a->kind == TIE_MULTIPATH
		       ? a->to.ip.family - b->to.ip.family
		       : 0;
}

/* Where the tie is in the list, or would be. */
static size_t position(const struct route_ties *ties, const struct route_tie *tie)
{
	return ARRAY_LOWER_BOUND(ties->count, i, compare(&ties->items[i], tie) < 0);
}

static int add_tie(struct route_ties *ties, struct route_tie tie, enum route_tie_kind kind)
{
	size_t i;

	tie.kind = kind;
	i = position(ties, &tie);
	if (i == ties->count || compare(&ties->items[i], &tie) != 0) {
		if (!ARRAY_INSERT(ties->items, ties->count, i))
			return -ENOMEM;
	} else if (!ties->items[i].stale) {
		return 0;
	}
	ties->items[i] = tie;
	ties->changed = true;
	return 0;
}

/* Half of all addresses, or all of IPv6's global ones: the usual ways to override a default route.
 */
static bool overrides_default(const struct prefix *to)
{
	return to->length == 1 ||
	       (to->ip.family == AF_INET6 && to->length == 3 && to->ip.bytes[0] == 0x20);
}

/* The ties that hold as well through a nexthop object, whose links can change with no event. */
static int add_path(struct route_ties *ties, const struct ip_route *route, struct route_tie tie)
{
	int r = 0;

	/* No metric beats a longer prefix. */
	if (overrides_default(&route->to)) {
		tie.metric = 0;
		tie.partial = true;
	}
	if ((route->to.length == 0 || overrides_default(&route->to)) && route->type == RTN_UNICAST)
		r = add_tie(ties, tie, TIE_DEFAULT);
	/* Several links may have the same link-local address, and each uses its own. */
	if (r == 0 && route->source.family &&
	    !(route->source.family == AF_INET6 && ip_is_link_local(&route->source)))
		r = add_tie(ties, tie, TIE_SOURCE);
	return r;
}

static int add_hop(struct route_ties *ties, const struct ip_route *route, struct route_tie tie)
{
	int r = 0;

	if (tie.multipath)
		r = add_tie(ties, tie, TIE_MULTIPATH);
	if (r == 0 && route->encapsulates && !ip_protocol_is_dynamic(route->protocol))
		r = add_tie(ties, tie, TIE_ENCAP);
	return r < 0 ? r : add_path(ties, route, tie);
}

int route_ties_add(struct route_ties *ties, const struct ip_route *route)
{
	struct route_tie tie = {
		.to = route->to,
		.source = route->source,
		.table = route->table,
		.metric = route->metric,
		.partial = route->tos || route->from.length,
	};
	int r;

	if (ip_route_looks_automatic(route))
		return 0;
	r = link_routes_add(&ties->own, route);
	if (r == 0 && route->protocol == RTPROT_RA && route->to.length == 0)
		r = add_tie(ties, tie, TIE_ADVERTISED);
	for (size_t i = 1; i < route->hop_count; i++)
		tie.multipath |= route->hops[i].ifindex != route->hops[0].ifindex;
	for (size_t i = 0; r == 0 && !route->nexthop_id && i < route->hop_count; i++) {
		tie.ifindex = route->hops[i].ifindex;
		r = add_hop(ties, route, tie);
	}
	if (r < 0 || (route->hop_count > 0 && !route->nexthop_id))
		return r;
	tie.ifindex = 0;
	tie.nexthop_id = route->nexthop_id;
	if (route->nexthop_id && !ip_protocol_is_dynamic(route->protocol))
		r = add_tie(ties, tie, TIE_NEXTHOP);
	return r < 0 ? r : add_path(ties, route, tie);
}

static void mark_stale(struct route_ties *ties, struct route_tie *tie)
{
	ties->changed |= !tie->stale;
	tie->stale = true;
}

static bool is_ipv4_default(const struct route_tie *tie)
{
	return tie->kind == TIE_DEFAULT && tie->to.ip.family == AF_INET;
}

/* In a cloud, a /32 can be a link's only address. That is worth a dump once a default route that
 * has gone with it could pass for a better one than another. */
static void doubt_rivals(struct route_ties *ties)
{
	size_t count = 0;

	for (size_t i = 0; i < ties->count; i++)
		count += is_ipv4_default(&ties->items[i]);
	for (size_t i = 0; count > 1 && i < ties->count; i++)
		if (ties->items[i].lost_address)
			mark_stale(ties, &ties->items[i]);
}

static int follow_route(struct route_ties *ties, struct nlmsghdr *event)
{
	CLEANUP(ip_route_clear) struct ip_route route = { 0 };
	const bool added = event->nlmsg_type == RTM_NEWROUTE;
	int r = ip_route_parse(event, &route);

	if (r < 0)
		return r == -ENOMSG ? 0 : r;
	link_routes_doubt_route(&ties->own, &route);
	for (size_t i = 0; (!added || event->nlmsg_flags & NLM_F_REPLACE) && i < ties->count; i++) {
		struct route_tie *tie = &ties->items[i];

		if (tie->table == route.table && prefix_equal(&tie->to, &route.to))
			mark_stale(ties, tie);
	}
	r = added ? route_ties_add(ties, &route) : 0;
	if (route.to.length == 0)
		doubt_rivals(ties);
	return r;
}

/* The kernel says nothing of the IPv4 routes that it drops with a link. */
static void mark_link_stale(struct route_ties *ties, int ifindex)
{
	const bool shares = route_ties_have(ties, ifindex, TIE_MULTIPATH);

	for (size_t i = 0; i < ties->count; i++)
		if (ties->items[i].ifindex == ifindex || (shares && ties->items[i].multipath))
			mark_stale(ties, &ties->items[i]);
}

static int follow_link(struct route_ties *ties, const struct nlmsghdr *event)
{
	const struct ifinfomsg *header = nlmsg_data(event);
	const bool gone = event->nlmsg_type == RTM_DELLINK;

	if (!nlmsg_valid_hdr(event, sizeof(*header)))
		return -EBADMSG;
	/* A bridge reports a port that leaves it as deleted, in its own family. */
	if (header->ifi_family != AF_UNSPEC || (!gone && header->ifi_flags & IFF_UP))
		return 0;
	mark_link_stale(ties, header->ifi_index);
	link_routes_drop(&ties->own, header->ifi_index, gone);
	for (size_t i = ties->count; gone && i-- > 0;)
		if (ties->items[i].ifindex == header->ifi_index)
			ARRAY_REMOVE(ties->items, ties->count, i);
	return 0;
}

static int follow_address(struct route_ties *ties, struct nlmsghdr *event)
{
	struct ip_address address;
	const int r = ip_address_parse(event, &address);

	if (r < 0)
		return r == -ENOMSG ? 0 : r;
	link_routes_doubt_address(&ties->own, &address);
	/* A link's routes go with its last IPv4 address, which is seldom a service's /32. */
	if (address.prefix.ip.family == AF_INET && address.prefix.length < 32)
		mark_link_stale(ties, address.ifindex);
	for (size_t i = 0; i < ties->count; i++)
		if (ip_equal(&ties->items[i].source, &address.prefix.ip))
			mark_stale(ties, &ties->items[i]);
	for (size_t i = 0; address.prefix.ip.family == AF_INET && i < ties->count; i++)
		ties->items[i].lost_address |= is_ipv4_default(&ties->items[i]) &&
					       ties->items[i].ifindex == address.ifindex;
	doubt_rivals(ties);
	return 0;
}

static int follow_nexthop(struct route_ties *ties, struct nlmsghdr *event)
{
	const struct nhmsg *header = nlmsg_data(event);
	uint32_t id = 0;

	if (!nlmsg_valid_hdr(event, sizeof(*header)) ||
	    !netlink_get(nlmsg_find_attr(event, sizeof(*header), NHA_ID), &id, sizeof(id)))
		return -EBADMSG;
	ties->changed |= !ip_protocol_is_dynamic(header->nh_protocol);
	for (size_t i = 0; i < ties->count; i++)
		if (ties->items[i].nexthop_id == id)
			mark_stale(ties, &ties->items[i]);
	return 0;
}

int route_ties_follow(struct route_ties *ties, struct nlmsghdr *event)
{
	switch (event->nlmsg_type) {
	case RTM_NEWROUTE:
	case RTM_DELROUTE:
		return follow_route(ties, event);
	case RTM_NEWLINK:
	case RTM_DELLINK:
		return follow_link(ties, event);
	case RTM_DELADDR:
		return follow_address(ties, event);
	case RTM_NEWNEXTHOP:
	case RTM_DELNEXTHOP:
		return follow_nexthop(ties, event);
	default:
		return 0;
	}
}

bool route_ties_have(const struct route_ties *ties, int ifindex, enum route_tie_kind kind)
{
	const size_t i = position(ties, &(struct route_tie){ .ifindex = ifindex, .kind = kind });

	return i < ties->count && ties->items[i].ifindex == ifindex && ties->items[i].kind == kind;
}

void route_ties_clear(struct route_ties *ties)
{
	link_routes_clear(&ties->own);
	free(ties->items);
	*ties = (struct route_ties){ 0 };
}
