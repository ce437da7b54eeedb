/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/ip/link_usage.h"

#include <linux/rtnetlink.h>
#include <net/if.h>

#include "base/array.h"
#include "base/error.h"
#include "base/text.h"
#include "kernel/ip/default_route.h"
#include "kernel/ip/host_sysctls.h"
#include "kernel/ip/ip_address.h"
#include "kernel/ip/ip_message.h"
#include "kernel/ip/ip_nexthop.h"
#include "kernel/ip/ip_route.h"
#include "kernel/ip/route_ties.h"
#include "kernel/ip/route_watch.h"
#include "kernel/link/link.h"

struct reading {
	struct netlink *host;
	struct route_ties ties;
	struct ip_nexthops nexthops;
	bool has_nexthops;
	struct link_usage usage;
	bool doubtful; /* it rests on a stale tie */
	bool out_of_memory;
};

static void reading_clear(struct reading *reading)
{
	route_ties_clear(&reading->ties);
	ip_nexthops_clear(&reading->nexthops);
	link_usage_clear(&reading->usage);
}

static void add_ifindex(struct reading *reading, int **ifindexes, size_t *count, int ifindex)
{
	if (*count > 0 && (*ifindexes)[*count - 1] == ifindex)
		return;
	if (array_insert(ifindexes, count, sizeof(ifindex), *count))
		(*ifindexes)[*count - 1] = ifindex;
	else
		reading->out_of_memory = true;
}

#define HOLD(reading, link, other_link, ...)                                                    \
	do {                                                                                    \
		struct link_hold *hold =                                                        \
			ARRAY_ADD((reading)->usage.holds, (reading)->usage.hold_count);         \
                                                                                                \
		if (hold) {                                                                     \
			*hold = (struct link_hold){ .ifindex = (link), .other = (other_link) }; \
			TEXT_FORMAT(hold->reason, __VA_ARGS__);                                 \
		}                                                                               \
		(reading)->out_of_memory |= !hold;                                              \
	} while (0)

static struct ip_route_text tie_text(const struct route_tie *tie)
{
	return ip_route_text(&(struct ip_route){ .to = tie->to, .table = tie->table });
}

/* Whether the tie's routes leave by that link, or, without `by_it`, by anything else. */
static bool leaves(const struct reading *reading, const struct route_tie *tie, int ifindex,
		   bool by_it)
{
	const struct ip_nexthop *nexthop;

	if (!tie->nexthop_id)
		return (tie->ifindex == ifindex) == by_it;
	nexthop = ip_nexthops_find(&reading->nexthops, tie->nexthop_id);
	if (!nexthop)
		return !by_it;
	/* Groups do not nest. */
	for (size_t i = 0; i < nexthop->member_count; i++) {
		const struct ip_nexthop *member =
			ip_nexthops_find(&reading->nexthops, nexthop->members[i]);

		if (member && (member->ifindex == ifindex) == by_it)
			return true;
	}
	return nexthop->member_count == 0 && (nexthop->ifindex == ifindex) == by_it;
}

/* With the address, IPv4 drops the route and IPv6 its source. The other link stays too: while it
 * was away, nothing would show that its route needs the address. */
static void hold_for_source(struct reading *reading, const struct link *link,
			    const struct route_tie *tie)
{
	HOLD(reading, link->ifindex, 0,
	     "the route %s needs its address %s; give that route another src", tie_text(tie).text,
	     ip_text(&tie->source).text);
	if (tie->ifindex)
		HOLD(reading, tie->ifindex, link->ifindex,
		     "its route %s needs an address of %s, which a pool selects too; give that route another src",
		     tie_text(tie).text, link->name);
}

/* Returns whether the tie bears on the link. */
static bool apply_tie(struct reading *reading, const struct link *link,
		      const struct ip_addresses *addresses, const struct route_tie *tie)
{
	struct link_usage *usage = &reading->usage;

	if (tie->kind == TIE_ADVERTISED) {
		if (!host_sysctls_need_ipv6_forwarding(link))
			return false;
		HOLD(reading, link->ifindex, 0,
		     "turning its IPv6 forwarding back on would remove the advertised route %s; set that sysctl to 0",
		     tie_text(tie).text);
		return true;
	}
	if (tie->kind == TIE_SOURCE) {
		if (!ip_addresses_contain(addresses, &tie->source) ||
		    !leaves(reading, tie, link->ifindex, false))
			return false;
		hold_for_source(reading, link, tie);
		return true;
	}
	if (!leaves(reading, tie, link->ifindex, true))
		return false;
	if (tie->kind == TIE_DEFAULT)
		add_ifindex(reading, &usage->default_route, &usage->default_route_count,
			    link->ifindex);
	else if (tie->kind == TIE_ENCAP)
		HOLD(reading, link->ifindex, 0,
		     "its route %s has an encap, which cannot be put back; delete that route",
		     tie_text(tie).text);
	else if (tie->kind == TIE_NEXTHOP)
		HOLD(reading, link->ifindex, 0,
		     "the route %s uses it through nhid %u, which cannot be put back; delete the link's nexthop objects",
		     tie_text(tie).text, tie->nexthop_id);
	/* IPv4 drops the whole route, even for a dead hop. IPv6 drops only the hop, which a link
	 * that is up can be given back. */
	else if (tie->to.ip.family == AF_INET || !(link->flags & IFF_UP))
		HOLD(reading, link->ifindex, 0,
		     "it shares the route %s with another link; take its nexthop out of that route",
		     tie_text(tie).text);
	else
		return false;
	return true;
}

/* The kernel takes no nexthop on a link without carrier, which a NIC lacks for a while after a
 * move. A routing daemon waits for it, and its groups go on over their other links. */
static void hold_for_nexthops(struct reading *reading, const struct link *link)
{
	for (size_t i = 0; i < reading->nexthops.count; i++) {
		const struct ip_nexthop *nexthop = &reading->nexthops.items[i];

		if (nexthop->ifindex != link->ifindex || ip_protocol_is_dynamic(nexthop->protocol))
			continue;
		HOLD(reading, link->ifindex, 0,
		     "it has the nexthop object %u, which cannot be put back; delete that object",
		     nexthop->id);
		return;
	}
}

static int judge_default_routes(struct reading *reading, const struct link *link,
				const struct ip_addresses *addresses, struct error *error)
{
	const struct default_route_query query = { reading->host,      &reading->ties,
						   &reading->nexthops, link,
						   addresses,	       &reading->doubtful };
	struct link_hold verdict = { 0 };
	int r = 0;

	for (size_t i = 0; r == 0 && !verdict.reason[0] && i < reading->ties.count; i++) {
		const struct route_tie *tie = &reading->ties.items[i];

		if (tie->kind != TIE_DEFAULT || !leaves(reading, tie, link->ifindex, true))
			continue;
		verdict.ifindex = link->ifindex;
		r = default_route_judge(&query, tie, verdict.reason, sizeof(verdict.reason), error);
	}
	if (verdict.ifindex)
		reading->out_of_memory |= ARRAY_APPEND(reading->usage.verdicts,
						       reading->usage.verdict_count, verdict) < 0;
	return r;
}

static int read_link(struct reading *reading, const struct link *link, struct error *error)
{
	CLEANUP(ip_addresses_clear) struct ip_addresses addresses = { 0 };
	struct link_usage *usage = &reading->usage;
	int r = ip_addresses_read(reading->host, link->ifindex, &addresses, error);

	/* A link that is down has no nexthop objects. */
	if (r == 0 && link->flags & IFF_UP && !reading->has_nexthops) {
		reading->has_nexthops = true;
		r = ip_nexthops_read(reading->host, &reading->nexthops, error);
	}
	if (r < 0)
		return r;
	for (size_t i = 0; i < addresses.count; i++)
		if (!ip_is_link_local(&addresses.items[i].prefix.ip))
			add_ifindex(reading, &usage->addressed, &usage->addressed_count,
				    link->ifindex);
	for (size_t i = 0; i < reading->ties.count; i++)
		if (apply_tie(reading, link, &addresses, &reading->ties.items[i]))
			reading->doubtful |= reading->ties.items[i].stale;
	hold_for_nexthops(reading, link);
	r = judge_default_routes(reading, link, &addresses, error);
	return reading->out_of_memory ? error_no_memory(error) : r;
}

int link_usage_read(struct netlink *host, const struct links *links,
		    bool (*matters)(const struct link *link, const void *userdata),
		    const void *userdata, struct link_usage *ret, struct error *error)
{
	for (bool exact = false;; exact = true) {
		CLEANUP(reading_clear) struct reading reading = { .host = host };
		int r = route_watch_read(host, exact, &reading.ties, error);

		for (size_t i = 0; r == 0 && i < links->count; i++) {
			const struct link *link = &links->items[i];

			if (matters(link, userdata))
				r = read_link(&reading, link, error);
			else if (route_ties_have(&reading.ties, link->ifindex, TIE_DEFAULT))
				add_ifindex(&reading, &reading.usage.default_route,
					    &reading.usage.default_route_count, link->ifindex);
		}
		if (r < 0)
			return r;
		if (exact || !reading.doubtful) {
			*ret = TAKE_STRUCT(reading.usage);
			return 0;
		}
	}
}

void link_usage_clear(struct link_usage *usage)
{
	free(usage->default_route);
	free(usage->verdicts);
	free(usage->addressed);
	free(usage->holds);
	*usage = (struct link_usage){ 0 };
}
