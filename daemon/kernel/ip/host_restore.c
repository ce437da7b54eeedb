/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/ip/host_addressing.h"

#include <linux/rtnetlink.h>
#include <sys/socket.h>

#include "base/error.h"
#include "kernel/ip/host_baseline.h"
#include "kernel/ip/ip_message.h"

/* What has less than this left counts as expired, so that it cannot run out between two looks. */
#define EXPIRY_MARGIN_SEC 2U

/* What the link should have, and what it has. */
struct comparison {
	struct netlink *netlink;
	int ifindex;
	const struct host_addressing *saved;
	struct ip_addresses addresses;
	struct ip_routes routes;
	struct ip_neighbours neighbours;
};

static void comparison_clear(struct comparison *comparison)
{
	ip_addresses_clear(&comparison->addresses);
	ip_routes_clear(&comparison->routes);
	ip_neighbours_clear(&comparison->neighbours);
}

static int comparison_read(struct netlink *netlink, int ifindex,
			   const struct host_addressing *saved, struct comparison *comparison,
			   struct error *error)
{
	int r = 0;

	*comparison = (struct comparison){ .netlink = netlink, .ifindex = ifindex, .saved = saved };
	if (saved->addresses.count > 0)
		r = ip_addresses_read(netlink, ifindex, &comparison->addresses, error);
	if (r == 0 && saved->neighbours.count > 0)
		r = ip_neighbours_read(netlink, ifindex, &comparison->neighbours, error);
	if (r == 0 && saved->routes.count > 0)
		r = host_link_routes_read(netlink, ifindex, &comparison->addresses,
					  &comparison->routes, error);
	return r;
}

static bool has_expired(uint64_t deadline_sec)
{
	return ip_lifetime_until(deadline_sec) < EXPIRY_MARGIN_SEC;
}

static const struct ip_address *find_address(const struct comparison *comparison,
					     const struct ip_address *saved)
{
	for (size_t i = 0; i < comparison->addresses.count; i++) {
		const struct ip_address *address = &comparison->addresses.items[i];

		if (prefix_equal(&address->prefix, &saved->prefix) &&
		    ip_equal(&address->peer, &saved->peer))
			return address;
	}
	return NULL;
}

static bool is_route_source(const struct host_addressing *saved, const struct ip *ip)
{
	for (size_t i = 0; i < saved->routes.count; i++)
		if (ip_equal(&saved->routes.items[i].source, ip))
			return true;
	return false;
}

/* Whether every address that put the gateway on the link has expired. */
static bool gateway_has_expired(const struct host_addressing *saved, const struct ip *gateway)
{
	bool expired = false;

	for (size_t i = 0; i < saved->addresses.count; i++) {
		const struct ip_address *address = &saved->addresses.items[i];
		const struct prefix subnet = ip_address_subnet(address);

		if (!prefix_contains(&subnet, gateway))
			continue;
		if (!has_expired(address->valid_until_sec))
			return false;
		expired = true;
	}
	return expired;
}

/* A route ends with the lease that it rests on. */
static bool route_has_expired(const struct host_addressing *saved, const struct ip_route *route)
{
	for (size_t i = 0; i < saved->addresses.count; i++) {
		const struct ip_address *address = &saved->addresses.items[i];

		if (ip_equal(&address->prefix.ip, &route->source) &&
		    has_expired(address->valid_until_sec))
			return true;
	}
	for (size_t i = 0; i < route->hop_count; i++)
		if (route->hops[i].ifindex == HOST_OWN_LINK &&
		    gateway_has_expired(saved, &route->hops[i].gateway))
			return true;
	return has_expired(route->valid_until_sec);
}

/* Other links' hops and addresses are not this link's to answer for. */
static bool route_matches(const struct comparison *comparison, const struct ip_route *saved,
			  const struct ip_route *route)
{
	if (!prefix_equal(&route->to, &saved->to) || !prefix_equal(&route->from, &saved->from) ||
	    route->table != saved->table || route->metric != saved->metric ||
	    route->type != saved->type || route->tos != saved->tos)
		return false;
	for (size_t i = 0; i < saved->hop_count; i++)
		if (saved->hops[i].ifindex == HOST_OWN_LINK &&
		    !ip_route_has_hop(route, comparison->ifindex, &saved->hops[i].gateway))
			return false;
	/* An IPv6 multipath route shows only the source of its first hop. */
	return ip_equal(&route->source, &saved->source) || route->to.ip.family == AF_INET6 ||
	       !ip_addresses_contain(&comparison->saved->addresses, &saved->source);
}

static bool route_is_missing(const struct comparison *comparison, const struct ip_route *saved)
{
	for (size_t i = 0; i < comparison->routes.count; i++)
		if (route_matches(comparison, saved, &comparison->routes.items[i]))
			return false;
	return !route_has_expired(comparison->saved, saved);
}

/* The kernel refuses a tentative address as a route's source, and duplicate address detection
 * does not even start without carrier. So such an address skips it, and then gets its flags. */
static int restore_ipv6_source(struct netlink *netlink, const struct ip_address *address,
			       const struct ip_address *present, struct error *error)
{
	struct ip_address trusted = *address;
	int r = 0;

	trusted.flags |= IFA_F_NODAD;
	if (present && (present->flags & IFA_F_TENTATIVE)) {
		r = ip_address_remove(netlink, present, error);
		present = NULL;
	}
	if (r == 0 && !present)
		r = ip_address_add(netlink, &trusted, error);
	if (r == 0 && (!present || (present->flags & IFA_F_NODAD)))
		r = ip_address_add(netlink, address, error);
	return r;
}

static int restore_address(const struct comparison *comparison, const struct ip_address *saved,
			   struct error *error)
{
	const struct ip_address *present = find_address(comparison, saved);
	struct ip_address address = *saved;

	if (has_expired(saved->valid_until_sec))
		return 0;
	address.ifindex = comparison->ifindex;
	if (address.prefix.ip.family == AF_INET6 &&
	    is_route_source(comparison->saved, &address.prefix.ip))
		return restore_ipv6_source(comparison->netlink, &address, present, error);
	return present ? 0 : ip_address_add(comparison->netlink, &address, error);
}

static int add_route(const struct comparison *comparison, struct ip_route *route, uint16_t flags,
		     struct error *error)
{
	int r = ip_route_add(comparison->netlink, route, flags, error);

	/* The prefix of an IPv6 gateway may have come from a router that has not spoken yet. */
	if (r == -EHOSTUNREACH && route->to.ip.family == AF_INET6) {
		route->hops[0].onlink = true;
		r = ip_route_add(comparison->netlink, route, flags, error);
	}
	/* The source may be autoconfigured, or have left with another link. */
	if (r == -EINVAL && route->source.family &&
	    !ip_addresses_contain(&comparison->saved->addresses, &route->source)) {
		struct ip_route sourceless = *route;

		sourceless.source = (struct ip){ 0 };
		r = ip_route_add(comparison->netlink, &sourceless, flags, error);
	}
	return r == -EEXIST ? 0 : r;
}

static size_t copy_hops(const struct ip_route *saved, int ifindex, bool others, struct ip_hop *hops)
{
	size_t count = 0;

	for (size_t i = 0; i < saved->hop_count; i++) {
		const bool own = saved->hops[i].ifindex == HOST_OWN_LINK;

		if (!own && !others)
			continue;
		hops[count] = saved->hops[i];
		if (own)
			hops[count].ifindex = ifindex;
		count++;
	}
	return count;
}

static int restore_route(const struct comparison *comparison, const struct ip_route *saved,
			 struct error *error)
{
	CLEANUP(pointer_free) struct ip_hop *hops = calloc(saved->hop_count, sizeof(*hops));
	struct ip_route route = *saved;

	if (!hops)
		return error_no_memory(error);
	route.hops = hops;
	/* A route that is shared with other links goes before any part of it that was put back
	 * while this link was away. If one of them is away now, this link's part has to do. */
	if (copy_hops(saved, comparison->ifindex, false, hops) < saved->hop_count) {
		route.hop_count = copy_hops(saved, comparison->ifindex, true, hops);
		if (add_route(comparison, &route, 0, error) == 0)
			return 0;
	}
	route.hop_count = copy_hops(saved, comparison->ifindex, false, hops);
	return add_route(comparison, &route, NLM_F_APPEND, error);
}

static int restore_routes(const struct comparison *comparison, bool with_gateway,
			  struct error *error)
{
	int first = 0;

	for (size_t i = 0; i < comparison->saved->routes.count; i++) {
		const struct ip_route *route = &comparison->saved->routes.items[i];
		int r;

		if (ip_route_has_gateway(route) != with_gateway ||
		    !route_is_missing(comparison, route))
			continue;
		r = restore_route(comparison, route, first ? NULL : error);
		first = first ? first : r;
	}
	return first;
}

void host_addressing_withdraw(struct netlink *netlink, int ifindex,
			      const struct host_addressing *addressing)
{
	for (size_t i = 0; i < addressing->routes.count; i++) {
		struct ip_route route = addressing->routes.items[i];
		struct ip_hop hop = route.hops[0];

		hop.ifindex = ifindex;
		route.hops = &hop;
		if (route.to.ip.family == AF_INET && route.hop_count == 1)
			ip_route_remove(netlink, &route, NULL);
	}
	for (size_t i = addressing->addresses.count; i-- > 0;) {
		struct ip_address address = addressing->addresses.items[i];

		address.ifindex = ifindex;
		if (address.prefix.ip.family == AF_INET)
			ip_address_remove(netlink, &address, NULL);
	}
}

int host_addressing_restore(struct netlink *netlink, int ifindex,
			    const struct host_addressing *addressing, struct error *error)
{
	CLEANUP(comparison_clear) struct comparison comparison = { 0 };
	int r, first = comparison_read(netlink, ifindex, addressing, &comparison, error);

	if (first < 0)
		return first;
	for (size_t i = 0; i < addressing->addresses.count; i++) {
		r = restore_address(&comparison, &addressing->addresses.items[i],
				    first ? NULL : error);
		first = first ? first : r;
	}
	for (size_t i = 0; i < addressing->neighbours.count; i++) {
		const struct ip_neighbour *neighbour = &addressing->neighbours.items[i];

		if (ip_neighbours_contain(&comparison.neighbours, neighbour))
			continue;
		r = ip_neighbour_add(netlink, ifindex, neighbour, first ? NULL : error);
		first = first ? first : r;
	}
	/* A gateway must be reachable before a route can name it. */
	r = restore_routes(&comparison, false, first ? NULL : error);
	first = first ? first : r;
	r = restore_routes(&comparison, true, first ? NULL : error);
	return first ? first : r;
}

int host_addressing_add_neighbours(struct netlink *netlink, int ifindex,
				   const struct host_addressing *addressing, struct error *error)
{
	int r = 0;

	for (size_t i = 0; r == 0 && i < addressing->neighbours.count; i++)
		r = ip_neighbour_add(netlink, ifindex, &addressing->neighbours.items[i], error);
	return r;
}

static const struct ip_route *first_missing_route(const struct comparison *comparison)
{
	for (size_t i = 0; i < comparison->saved->routes.count; i++)
		if (route_is_missing(comparison, &comparison->saved->routes.items[i]))
			return &comparison->saved->routes.items[i];
	return NULL;
}

int host_addressing_verify(struct netlink *netlink, int ifindex,
			   const struct host_addressing *addressing, struct error *error)
{
	CLEANUP(comparison_clear) struct comparison comparison = { 0 };
	int r = comparison_read(netlink, ifindex, addressing, &comparison, error);
	const struct ip_route *missing;

	/* One that looks automatic shows only in a dump. */
	if (r == 0 && first_missing_route(&comparison)) {
		ip_routes_clear(&comparison.routes);
		r = ip_routes_read(netlink, ifindex, ip_route_is_lasting, &comparison.routes,
				   error);
	}
	if (r < 0)
		return r;
	for (size_t i = 0; i < addressing->addresses.count; i++) {
		const struct ip_address *address = &addressing->addresses.items[i];

		if (!find_address(&comparison, address) && !has_expired(address->valid_until_sec))
			return error_set(error, -EUCLEAN, "the address %s is missing",
					 prefix_text(&address->prefix).text);
	}
	missing = first_missing_route(&comparison);
	if (missing)
		return error_set(error, -EUCLEAN, "the route %s is missing",
				 ip_route_text(missing).text);
	for (size_t i = 0; i < addressing->neighbours.count; i++)
		if (!ip_neighbours_contain(&comparison.neighbours,
					   &addressing->neighbours.items[i]))
			return error_set(error, -EUCLEAN, "the neighbour %s is missing",
					 ip_text(&addressing->neighbours.items[i].ip).text);
	return 0;
}
