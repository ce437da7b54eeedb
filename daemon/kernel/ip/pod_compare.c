/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/ip/pod_compare.h"

#include <linux/rtnetlink.h>
#include <sys/socket.h>

#include "base/error.h"
#include "base/text.h"
#include "kernel/ip/ip_address.h"
#include "kernel/ip/ip_message.h"
#include "kernel/ip/ip_route.h"
#include "kernel/ip/pod_routing.h"
#include "model/settings.h"

struct route_search {
	int ifindex;
	const struct addressing *given;
	bool *found; /* for each of its routes */
	struct compared_list *list;
};

int pod_list_given(const struct pod_routing *routing, struct addressing *given)
{
	const struct addressing addresses = { .addresses = routing->assigned->addresses,
					      .address_count = routing->assigned->address_count };
	int r = pod_tables_list(routing, given);

	if (r == 0)
		r = pod_subnets_list(routing, given);
	return r < 0 ? r : addressing_add_all(given, &addresses);
}

static int add(struct compared_list *list, const char *text, enum compared_origin origin)
{
	struct compared *item;

	list->differs |= origin == COMPARED_ADDED || origin == COMPARED_MISSING;
	if (list->count >= COMPARED_MAX &&
	    (origin == COMPARED_ADDED || origin == COMPARED_AUTOMATIC)) {
		list->omitted++;
		return 0;
	}
	item = ARRAY_ADD(list->items, list->count);
	if (!item)
		return -ENOMEM;
	TEXT_COPY(item->text, text);
	item->origin = origin;
	return 0;
}

static enum compared_origin origin_of(const struct ip_address *address,
				      const struct addressing *given)
{
	const struct ip *ip = &address->prefix.ip;

	for (size_t i = 0; i < given->address_count; i++)
		if (prefix_equal(&given->addresses[i].prefix, &address->prefix))
			return COMPARED_GIVEN;
	/* Those from router advertisements expire. */
	return ip->family == AF_INET6 &&
			       (ip_is_link_local(ip) || !(address->flags & IFA_F_PERMANENT))
		       ? COMPARED_AUTOMATIC
		       : COMPARED_ADDED;
}

static bool has_address(const struct ip_addresses *addresses, const struct prefix *prefix)
{
	for (size_t i = 0; i < addresses->count; i++)
		if (prefix_equal(&addresses->items[i].prefix, prefix))
			return true;
	return false;
}

static int compare_addresses(struct netlink *netlink, int ifindex, const struct addressing *given,
			     struct compared_list *list, struct error *error)
{
	CLEANUP(ip_addresses_clear) struct ip_addresses now = { 0 };
	int r = ip_addresses_read(netlink, ifindex, &now, error);

	if (r < 0)
		return r;
	for (size_t i = 0; r == 0 && i < now.count; i++)
		r = add(list, prefix_text(&now.items[i].prefix).text,
			origin_of(&now.items[i], given));
	for (size_t i = 0; r == 0 && i < given->address_count; i++)
		if (!has_address(&now, &given->addresses[i].prefix))
			r = add(list, prefix_text(&given->addresses[i].prefix).text,
				COMPARED_MISSING);
	return r < 0 ? error_no_memory(error) : 0;
}

static int visit_route(const struct ip_route *route, void *userdata)
{
	const struct route_search *search = userdata;
	const bool automatic = route->protocol == RTPROT_KERNEL || route->protocol == RTPROT_RA;
	enum compared_origin origin = automatic ? COMPARED_AUTOMATIC : COMPARED_ADDED;

	if (route->type != RTN_UNICAST)
		return 0;
	for (size_t i = 0; i < search->given->route_count; i++) {
		const struct route *given = &search->given->routes[i];

		if (route->table == (given->table ?: RT_TABLE_MAIN) &&
		    prefix_same_network(&route->to, &given->to) &&
		    ip_route_has_hop(route, search->ifindex, &given->via)) {
			search->found[i] = true;
			origin = COMPARED_GIVEN;
		}
	}
	return add(search->list, ip_route_text(route).text, origin);
}

static struct ip_route_text text_of(const struct route *route)
{
	return ip_route_text(&(struct ip_route){ .to = prefix_network(&route->to),
						 .table = route->table ?: RT_TABLE_MAIN,
						 .hops = &(struct ip_hop){ .gateway = route->via },
						 .hop_count = 1 });
}

int pod_compare(struct netlink *netlink, int ifindex, const struct addressing *given,
		struct pod_comparison *comparison, struct error *error)
{
	CLEANUP(pointer_free) bool *found = calloc(given->route_count + 1, sizeof(*found));
	struct route_search search = { ifindex, given, found, &comparison->routes };
	int r;

	if (!found)
		return error_no_memory(error);
	r = compare_addresses(netlink, ifindex, given, &comparison->addresses, error);
	if (r == 0)
		r = ip_routes_visit(netlink, ifindex, visit_route, &search, error);
	for (size_t i = 0; r == 0 && i < given->route_count; i++)
		if (!found[i] &&
		    add(search.list, text_of(&given->routes[i]).text, COMPARED_MISSING) < 0)
			r = error_no_memory(error);
	return r;
}

void pod_comparison_clear(struct pod_comparison *comparison)
{
	free(comparison->addresses.items);
	free(comparison->routes.items);
	*comparison = (struct pod_comparison){ 0 };
}
