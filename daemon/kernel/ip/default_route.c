/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/ip/default_route.h"

#include <linux/rtnetlink.h>
#include <net/if_arp.h>

#include "base/error.h"
#include "base/text.h"
#include "kernel/ip/host_rules.h"
#include "kernel/ip/ip_address.h"
#include "kernel/ip/ip_nexthop.h"
#include "kernel/ip/route_ties.h"
#include "kernel/link/link.h"

/* Any other kind may be a tunnel, whose own packets leave by the link in question. */
static bool is_uplink(const struct link *link)
{
	static const char *const kinds[] = { "",       "bond",	  "bridge", "ipoib",
					     "ipvlan", "macvlan", "netkit", "openvswitch",
					     "team",   "veth",	  "vlan" };

	if (link->type != ARPHRD_ETHER && link->type != ARPHRD_INFINIBAND)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (text_equal(link->kind, kinds[i]))
			return true;
	return false;
}

static bool can_stand_in(const struct default_route_query *query, int ifindex)
{
	CLEANUP(link_clear) struct link link = { 0 };

	return ifindex > 0 && ifindex != query->link->ifindex &&
	       link_get(query->host, ifindex, &link, NULL) == 0 && link.carrier && is_uplink(&link);
}

static bool leaves_otherwise(const struct default_route_query *query, const struct route_tie *tie)
{
	const struct ip_nexthop *nexthop = ip_nexthops_find(query->nexthops, tie->nexthop_id);

	if (!nexthop)
		return can_stand_in(query, tie->ifindex);
	for (size_t i = 0; i < nexthop->member_count; i++) {
		const struct ip_nexthop *member =
			ip_nexthops_find(query->nexthops, nexthop->members[i]);

		if (member && can_stand_in(query, member->ifindex))
			return true;
	}
	return can_stand_in(query, nexthop->ifindex);
}

static bool is_way_out(const struct default_route_query *query, const struct route_tie *other)
{
	*query->doubtful |= other->stale;
	return !other->stale && !other->partial && leaves_otherwise(query, other);
}

static bool has_other_in_main(const struct default_route_query *query)
{
	for (size_t i = 0; i < query->ties->count; i++) {
		const struct route_tie *other = &query->ties->items[i];

		if (other->kind == TIE_DEFAULT && other->table == RT_TABLE_MAIN &&
		    is_way_out(query, other))
			return true;
	}
	return false;
}

static bool has_better(const struct default_route_query *query, const struct route_tie *tie)
{
	for (size_t i = 0; i < query->ties->count; i++) {
		const struct route_tie *other = &query->ties->items[i];

		if (other->kind != TIE_DEFAULT || other->to.ip.family != tie->to.ip.family ||
		    other->table != tie->table || other->metric >= tie->metric)
			continue;
		if (is_way_out(query, other))
			return true;
	}
	return false;
}

/* A rule for a whole subnet also takes the traffic of any other link that is in it. */
static int check_rule(const struct default_route_query *query, const struct host_rule *rule,
		      bool *ret_takes_others, struct error *error)
{
	CLEANUP(ip_addresses_clear) struct ip_addresses all = { 0 };
	bool others = !host_rule_is_for(rule, query->link->name, query->addresses);

	if (!others && !rule->output[0] && rule->from.length &&
	    rule->from.length < ip_size(&rule->from.ip) * 8) {
		const int r = ip_addresses_read(query->host, 0, &all, error);

		if (r < 0)
			return r;
	}
	for (size_t i = 0; i < all.count; i++)
		others |= all.items[i].ifindex != query->link->ifindex &&
			  prefix_contains(&rule->from, &all.items[i].prefix.ip);
	*ret_takes_others = others;
	return 0;
}

int default_route_judge(const struct default_route_query *query, const struct route_tie *tie,
			char *reason, size_t size, struct error *error)
{
	CLEANUP(host_rules_clear) struct host_rules rules = { 0 };
	const int version = tie->to.ip.family == AF_INET ? 4 : 6;
	bool takes_others = false;
	int r;

	if (has_better(query, tie))
		return 0;
	if (tie->table == RT_TABLE_MAIN) {
		text_format(reason, size,
			    "it carries a default route, and the host has no better one for IPv%d",
			    version);
		return 0;
	}
	/* The host may be reached by this address alone. */
	if (!has_other_in_main(query)) {
		text_format(
			reason, size,
			"it carries a default route in table %u, and the host has none in the main table through another link",
			tie->table);
		return 0;
	}
	r = host_rules_read(query->host, &rules, error);
	for (size_t i = 0; r == 0 && !takes_others && i < rules.count; i++) {
		const struct host_rule *rule = &rules.items[i];

		if (rule->family == tie->to.ip.family && rule->table == tie->table)
			r = check_rule(query, rule, &takes_others, error);
		if (takes_others)
			text_format(
				reason, size,
				"it carries a default route in table %u, where the IPv%d rule %u sends more than its own traffic",
				tie->table, version, rule->priority);
	}
	return r;
}
