/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/ip/host_baseline.h"

#include <linux/rtnetlink.h>
#include <sys/socket.h>

#include "base/error.h"
#include "base/json.h"
#include "kernel/ip/host_addressing.h"
#include "kernel/ip/ip_json.h"
#include "kernel/ip/ip_message.h"
#include "kernel/ip/route_watch.h"

/* Restoring compares each with each. */
#define ENTRIES_MAX 4096U

/* The other flags are state, which the kernel works out. */
#define SETTABLE_FLAGS                                                                  \
	(IFA_F_NODAD | IFA_F_HOMEADDRESS | IFA_F_MANAGETEMPADDR | IFA_F_NOPREFIXROUTE | \
	 IFA_F_MCAUTOJOIN)

static bool is_automatic_address(const struct ip_address *address)
{
	const struct ip *ip = &address->prefix.ip;
	const uint32_t origin = IFA_F_PERMANENT | IFA_F_MANAGETEMPADDR | IFA_F_NOPREFIXROUTE;

	if (ip->family != AF_INET6)
		return false;
	if (address->protocol == IFAPROT_KERNEL_LL || address->protocol == IFAPROT_KERNEL_RA ||
	    (address->flags & (IFA_F_TEMPORARY | IFA_F_STABLE_PRIVACY)))
		return true;
	/* Kernels that do not tell the origin leave these marks: EUI-64, and SLAAC's flags. */
	if (ip_is_link_local(ip))
		return ip->bytes[11] == 0xff && ip->bytes[12] == 0xfe;
	return (address->flags & origin) == IFA_F_MANAGETEMPADDR;
}

static bool is_prefix_route(const struct ip_route *route, const struct ip_address *address)
{
	const bool ipv6 = address->prefix.ip.family == AF_INET6;
	const uint32_t usual_metric = ipv6 ? IPV6_PREFIX_METRIC : 0;
	const struct prefix subnet = ip_address_subnet(address);

	if ((address->flags & IFA_F_NOPREFIXROUTE) ||
	    route->metric != (address->metric ? address->metric : usual_metric))
		return false;
	return prefix_equal(&route->to, &subnet) || ip_equal(&route->to.ip, &address->peer);
}

/* The protocol alone does not tell: NetworkManager marks its own prefix routes as the kernel's. */
static bool is_automatic_route(const struct ip_route *route, const struct ip_addresses *addresses)
{
	if (route->protocol != RTPROT_KERNEL || route->type != RTN_UNICAST)
		return ip_route_looks_automatic(route);
	if (route->to.ip.family == AF_INET6 && route->metric == IPV6_PREFIX_METRIC)
		return true;
	for (size_t i = 0; i < addresses->count; i++)
		if (is_prefix_route(route, &addresses->items[i]))
			return true;
	return false;
}

static bool keep_address(struct host_addressing *addressing, const struct ip_address *address)
{
	struct ip_address kept = *address;

	kept.flags &= SETTABLE_FLAGS;
	return is_automatic_address(address) ||
	       ARRAY_APPEND(addressing->addresses.items, addressing->addresses.count, kept) == 0;
}

/* Of two addresses that are otherwise equal, IPv4 lists the older first and IPv6 the newer. The
 * order decides which is the primary, and which is chosen as a source. */
static bool keep_addresses(struct host_addressing *addressing, const struct ip_addresses *all)
{
	for (size_t i = 0; i < all->count; i++)
		if (all->items[i].prefix.ip.family == AF_INET &&
		    !keep_address(addressing, &all->items[i]))
			return false;
	for (size_t i = all->count; i > 0; i--)
		if (all->items[i - 1].prefix.ip.family == AF_INET6 &&
		    !keep_address(addressing, &all->items[i - 1]))
			return false;
	return true;
}

/* When a link leaves, IPv4 drops a whole multipath route, and IPv6 only that link's hops. */
static int keep_lost_part(struct ip_routes *kept, struct ip_route *route, int ifindex)
{
	struct ip_route part = *route;
	int r = 0;

	part.hop_count = 1;
	for (size_t i = 0; r == 0 && i < route->hop_count; i++) {
		if (route->hops[i].ifindex != ifindex)
			continue;
		route->hops[i].ifindex = HOST_OWN_LINK;
		part.hops = &route->hops[i];
		if (route->to.ip.family == AF_INET6)
			r = ip_routes_append(kept, &part);
	}
	return route->to.ip.family == AF_INET ? ip_routes_append(kept, route) : r;
}

int host_link_routes_read(struct netlink *netlink, int ifindex,
			  const struct ip_addresses *addresses, struct ip_routes *ret,
			  struct error *error)
{
	bool looks_deceive = false;

	for (size_t i = 0; i < addresses->count; i++)
		looks_deceive |= addresses->items[i].prefix.ip.family == AF_INET &&
				 addresses->items[i].flags & IFA_F_NOPREFIXROUTE;
	if (!looks_deceive && route_watch_own(ifindex, ret))
		return 0;
	return ip_routes_read(netlink, ifindex, ip_route_is_lasting, ret, error);
}

int host_addressing_read(struct netlink *netlink, int ifindex, struct host_addressing **ret,
			 struct error *error)
{
	CLEANUP(host_addressing_free) struct host_addressing *addressing = NULL;
	CLEANUP(ip_addresses_clear) struct ip_addresses addresses = { 0 };
	CLEANUP(ip_routes_clear) struct ip_routes routes = { 0 };
	int r = ip_addresses_read(netlink, ifindex, &addresses, error);

	if (r == 0)
		r = host_link_routes_read(netlink, ifindex, &addresses, &routes, error);
	if (r < 0)
		return r;
	addressing = calloc(1, sizeof(*addressing));
	if (!addressing || !keep_addresses(addressing, &addresses))
		return error_no_memory(error);
	for (size_t i = 0; i < routes.count; i++)
		if (!is_automatic_route(&routes.items[i], &addresses) &&
		    keep_lost_part(&addressing->routes, &routes.items[i], ifindex) < 0)
			return error_no_memory(error);
	r = ip_neighbours_read(netlink, ifindex, &addressing->neighbours, error);
	if (r < 0)
		return r;
	if (addressing->addresses.count + addressing->routes.count > ENTRIES_MAX ||
	    addressing->neighbours.count > ENTRIES_MAX)
		return error_set(
			error, -E2BIG,
			"the link has more than %u addresses and routes, or permanent neighbours, on the host",
			ENTRIES_MAX);
	*ret = TAKE_PTR(addressing);
	return 0;
}

void host_addressing_to_json(const struct host_addressing *addressing, struct json *object)
{
	struct json *addresses = json_add_array(object, "addresses");
	struct json *routes = json_add_array(object, "routes");
	struct json *neighbours =
		addressing->neighbours.count ? json_add_array(object, "neighbours") : NULL;

	for (size_t i = 0; i < addressing->addresses.count; i++)
		ip_address_to_json(&addressing->addresses.items[i],
				   json_add_object(addresses, NULL));
	for (size_t i = 0; i < addressing->routes.count; i++)
		ip_route_to_json(&addressing->routes.items[i], json_add_object(routes, NULL));
	for (size_t i = 0; i < addressing->neighbours.count; i++)
		ip_neighbour_to_json(&addressing->neighbours.items[i],
				     json_add_object(neighbours, NULL));
}

int host_addressing_from_json(const struct json *object, struct host_addressing **ret)
{
	CLEANUP(host_addressing_free) struct host_addressing *addressing = NULL;
	const struct json *addresses = json_get(object, "addresses");
	const struct json *routes = json_get(object, "routes");
	const struct json *neighbours = json_get(object, "neighbours");
	int r = 0;

	if (!json_is_array(addresses) || !json_is_array(routes) ||
	    json_length(addresses) + json_length(routes) > ENTRIES_MAX ||
	    (neighbours && !json_is_array(neighbours)) || json_length(neighbours) > ENTRIES_MAX)
		return -EINVAL;
	addressing = calloc(1, sizeof(*addressing));
	if (!addressing)
		return -ENOMEM;
	for (size_t i = 0; r == 0 && i < json_length(addresses); i++) {
		struct ip_address *address =
			ARRAY_ADD(addressing->addresses.items, addressing->addresses.count);

		r = address ? ip_address_from_json(json_at(addresses, i), address) : -ENOMEM;
	}
	for (size_t i = 0; r == 0 && i < json_length(routes); i++) {
		struct ip_route *route =
			ARRAY_ADD(addressing->routes.items, addressing->routes.count);

		r = route ? ip_route_from_json(json_at(routes, i), route) : -ENOMEM;
	}
	for (size_t i = 0; r == 0 && i < json_length(neighbours); i++) {
		struct ip_neighbour *neighbour =
			ARRAY_ADD(addressing->neighbours.items, addressing->neighbours.count);

		r = neighbour ? ip_neighbour_from_json(json_at(neighbours, i), neighbour) : -ENOMEM;
	}
	if (r < 0)
		return r;
	*ret = TAKE_PTR(addressing);
	return 0;
}

void host_addressing_free(struct host_addressing **addressing)
{
	if (!*addressing)
		return;
	ip_addresses_clear(&(*addressing)->addresses);
	ip_routes_clear(&(*addressing)->routes);
	ip_neighbours_clear(&(*addressing)->neighbours);
	pointer_free(addressing);
}
