/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/ip/ip_route.h"

#include <linux/rtnetlink.h>

#include "base/array.h"
#include "base/error.h"
#include "base/text.h"
#include "kernel/ip/ip_message.h"
#include "kernel/netlink/message.h"

/* The kernel reports an expiry in USER_HZ. */
#define TICKS_PER_SEC 100

struct route_reader {
	uint8_t family;
	int ifindex;
	bool (*wanted)(const struct ip_route *route);
	int (*visit)(const struct ip_route *route, void *userdata);
	void *userdata;
	struct ip_routes routes;
};

static bool get_via(const struct nlattr *attribute, struct ip *gateway)
{
	const struct rtvia *via;

	if (!attribute)
		return true;
	if ((size_t)nla_len(attribute) < sizeof(*via))
		return false;
	via = nla_data(attribute);
	if (via->rtvia_family != AF_INET && via->rtvia_family != AF_INET6)
		return false;
	*gateway = (struct ip){ .family = (uint8_t)via->rtvia_family };
	if ((size_t)nla_len(attribute) != sizeof(*via) + ip_size(gateway))
		return false;
	memcpy(gateway->bytes, via->rtvia_addr, ip_size(gateway));
	return true;
}

static int add_hop(struct ip_route *route, const struct rtnexthop *header,
		   struct nlattr *const *attributes)
{
	struct ip_hop *hop = ARRAY_ADD(route->hops, route->hop_count);

	if (!hop)
		return -ENOMEM;
	hop->ifindex = header->rtnh_ifindex;
	hop->onlink = header->rtnh_flags & RTNH_F_ONLINK;
	hop->extra_weight = header->rtnh_hops;
	if (attributes[RTA_ENCAP])
		route->encapsulates = true;
	if (!netlink_get_ip(attributes[RTA_GATEWAY], route->to.ip.family, &hop->gateway) ||
	    !get_via(attributes[RTA_VIA], &hop->gateway) ||
	    !netlink_get(attributes[RTA_FLOW], &hop->realms, sizeof(uint32_t)))
		return -EBADMSG;
	return 0;
}

static int get_multipath(const struct nlattr *multipath, struct ip_route *route)
{
	const int header_size = sizeof(struct rtnexthop);
	struct rtnexthop *header = nla_data(multipath);
	int left = nla_len(multipath);

	while (left > 0) {
		struct nlattr *attributes[RTA_MAX + 1];
		int r;

		if (left < header_size || header->rtnh_len < header_size ||
		    header->rtnh_len > left ||
		    nla_parse(attributes, RTA_MAX, (struct nlattr *)RTNH_DATA(header),
			      header->rtnh_len - header_size, NULL) < 0)
			return -EBADMSG;
		r = add_hop(route, header, attributes);
		if (r < 0)
			return r;
		left -= RTNH_ALIGN(header->rtnh_len);
		header = RTNH_NEXT(header);
	}
	return 0;
}

static int get_hops(const struct rtmsg *header, struct nlattr *const *attributes,
		    struct ip_route *route)
{
	struct rtnexthop only = { .rtnh_flags = (uint8_t)header->rtm_flags };

	if (attributes[RTA_MULTIPATH])
		return get_multipath(attributes[RTA_MULTIPATH], route);
	if (!netlink_get(attributes[RTA_OIF], &only.rtnh_ifindex, sizeof(int)))
		return -EBADMSG;
	return only.rtnh_ifindex ? add_hop(route, &only, attributes) : 0;
}

static bool get_metrics(const struct nlattr *metrics, struct ip_route *route)
{
	struct nlattr *attributes[IP_ROUTE_METRIC_COUNT];

	if (!metrics)
		return true;
	if (nla_parse(attributes, IP_ROUTE_METRIC_COUNT - 1, nla_data(metrics), nla_len(metrics),
		      NULL) < 0)
		return false;
	for (int i = 1; i < IP_ROUTE_METRIC_COUNT; i++)
		if (i != RTAX_CC_ALGO &&
		    !netlink_get(attributes[i], &route->metrics[i], sizeof(uint32_t)))
			return false;
	return netlink_get_text(attributes[RTAX_CC_ALGO], route->congestion_control,
				sizeof(route->congestion_control));
}

static bool get_expiry(const struct nlattr *attribute, struct ip_route *route)
{
	struct rta_cacheinfo info = { 0 };

	if (!netlink_get(attribute, &info, sizeof(info)))
		return false;
	if (info.rta_expires > 0)
		route->valid_until_sec = ip_deadline_after(info.rta_expires / TICKS_PER_SEC);
	else
		route->valid_until_sec = info.rta_expires == 0 ? IP_FOREVER : 0;
	return true;
}

static bool get_properties(struct nlattr *const *attributes, struct ip_route *route)
{
	const uint8_t family = route->to.ip.family;
	const size_t bits = ip_size(&route->to.ip) * 8;

	return route->to.length <= bits && route->from.length <= bits &&
	       netlink_get_ip(attributes[RTA_DST], family, &route->to.ip) &&
	       netlink_get_ip(attributes[RTA_SRC], family, &route->from.ip) &&
	       netlink_get_ip(attributes[RTA_PREFSRC], family, &route->source) &&
	       netlink_get(attributes[RTA_TABLE], &route->table, sizeof(uint32_t)) &&
	       netlink_get(attributes[RTA_PRIORITY], &route->metric, sizeof(uint32_t)) &&
	       netlink_get(attributes[RTA_NH_ID], &route->nexthop_id, sizeof(uint32_t)) &&
	       netlink_get(attributes[RTA_PREF], &route->preference, sizeof(uint8_t)) &&
	       get_metrics(attributes[RTA_METRICS], route) &&
	       get_expiry(attributes[RTA_CACHEINFO], route);
}

int ip_route_parse(struct nlmsghdr *message, struct ip_route *ret)
{
	const struct rtmsg *header = nlmsg_data(message);
	struct nlattr *attributes[RTA_MAX + 1];
	struct ip_route route;
	const uint16_t type = message->nlmsg_type == RTM_DELROUTE ? RTM_DELROUTE : RTM_NEWROUTE;
	int r = ip_message_parse(message, type, sizeof(*header), attributes, RTA_MAX);

	if (r < 0)
		return r;
	if ((header->rtm_family != AF_INET && header->rtm_family != AF_INET6) ||
	    (header->rtm_flags & RTM_F_CLONED))
		return -ENOMSG;
	route = (struct ip_route){
		.to = { .ip.family = header->rtm_family, .length = header->rtm_dst_len },
		.from.length = header->rtm_src_len,
		.table = header->rtm_table,
		.type = header->rtm_type,
		.protocol = header->rtm_protocol,
		.scope = header->rtm_scope,
		.tos = header->rtm_tos,
	};
	r = get_properties(attributes, &route) ? get_hops(header, attributes, &route) : -EBADMSG;
	if (r < 0) {
		ip_route_clear(&route);
		return r;
	}
	*ret = route;
	return 0;
}

void ip_route_clear(struct ip_route *route)
{
	free(route->hops);
	*route = (struct ip_route){ 0 };
}

struct ip_route_text ip_route_text(const struct ip_route *route)
{
	const bool via = route->hop_count > 0 && route->hops[0].gateway.family;
	struct ip_route_text out;
	char table[32] = "";

	if (route->table != RT_TABLE_MAIN)
		TEXT_FORMAT(table, " table %u", route->table);
	TEXT_FORMAT(out.text, "%s%s%s%s", prefix_text(&route->to).text, via ? " via " : "",
		    via ? ip_text(&route->hops[0].gateway).text : "", table);
	return out;
}

bool ip_route_has_gateway(const struct ip_route *route)
{
	for (size_t i = 0; i < route->hop_count; i++)
		if (route->hops[i].gateway.family)
			return true;
	return false;
}

bool ip_route_has_hop(const struct ip_route *route, int ifindex, const struct ip *gateway)
{
	for (size_t i = 0; i < route->hop_count; i++)
		if (route->hops[i].ifindex == ifindex &&
		    (!gateway || ip_equal(&route->hops[i].gateway, gateway)))
			return true;
	return false;
}

static int collect_route(struct nlmsghdr *message, void *userdata)
{
	CLEANUP(ip_route_clear) struct ip_route route = { 0 };
	struct route_reader *reader = userdata;
	const int r = ip_route_parse(message, &route);

	if (r < 0)
		return r;
	/* A kernel without IPv6 answers a request for it with every other family. */
	if (route.to.ip.family != reader->family ||
	    (reader->ifindex && !ip_route_has_hop(&route, reader->ifindex, NULL)) ||
	    (reader->wanted && !reader->wanted(&route)))
		return 0;
	return reader->visit ? reader->visit(&route, reader->userdata)
			     : ip_routes_append(&reader->routes, &route);
}

static int read_family(struct netlink *netlink, uint8_t family, struct route_reader *reader,
		       struct error *error)
{
	const struct rtmsg header = { .rtm_family = family };
	/* The kernel never marks this dump as interrupted. */
	const struct ip_dump dump = {
		.type = RTM_GETROUTE,
		.header = &header,
		.header_size = sizeof(header),
		.ifindex = reader->ifindex,
		.link_attribute = RTA_OIF,
		.reply = collect_route,
		.userdata = reader,
	};

	reader->family = family;
	return ip_message_dump(netlink, &dump, error);
}

static int read_routes(struct netlink *netlink, struct route_reader *reader, struct error *error)
{
	int r = read_family(netlink, AF_INET, reader, error);

	if (r == 0)
		r = read_family(netlink, AF_INET6, reader, error);
	if (r < 0) {
		ip_routes_clear(&reader->routes);
		return error_prefix(error, r, "cannot list the routes");
	}
	return 0;
}

int ip_routes_read(struct netlink *netlink, int ifindex, bool (*wanted)(const struct ip_route *),
		   struct ip_routes *ret, struct error *error)
{
	struct route_reader reader = { .ifindex = ifindex, .wanted = wanted };
	const int r = read_routes(netlink, &reader, error);

	if (r == 0)
		*ret = reader.routes;
	return r;
}

int ip_routes_visit(struct netlink *netlink, int ifindex,
		    int (*visit)(const struct ip_route *route, void *userdata), void *userdata,
		    struct error *error)
{
	struct route_reader reader = { .ifindex = ifindex, .visit = visit, .userdata = userdata };

	return read_routes(netlink, &reader, error);
}

int ip_routes_append(struct ip_routes *routes, const struct ip_route *route)
{
	CLEANUP(ip_route_clear) struct ip_route copy = *route;

	copy.hops = NULL;
	copy.hop_count = 0;
	for (size_t i = 0; i < route->hop_count; i++)
		if (ARRAY_APPEND(copy.hops, copy.hop_count, route->hops[i]) < 0)
			return -ENOMEM;
	if (ARRAY_APPEND(routes->items, routes->count, copy) < 0)
		return -ENOMEM;
	copy.hops = NULL;
	return 0;
}

void ip_routes_clear(struct ip_routes *routes)
{
	for (size_t i = 0; i < routes->count; i++)
		ip_route_clear(&routes->items[i]);
	free(routes->items);
	*routes = (struct ip_routes){ 0 };
}

static void put_hop(struct nl_msg **message, uint8_t family, const struct ip_hop *hop)
{
	const struct ip *gateway = &hop->gateway;
	struct {
		sa_family_t family;
		uint8_t bytes[sizeof(gateway->bytes)];
	} via = { .family = gateway->family };

	memcpy(via.bytes, gateway->bytes, sizeof(via.bytes));
	netlink_put_nonzero(message, RTA_FLOW, hop->realms);
	if (!gateway->family || gateway->family == family)
		netlink_put_ip(message, RTA_GATEWAY, gateway);
	else
		netlink_put(message, RTA_VIA, &via, sizeof(struct rtvia) + ip_size(gateway));
}

static void put_multipath(struct nl_msg **message, const struct ip_route *route)
{
	struct nlattr *nest = netlink_nest_start(message, RTA_MULTIPATH);

	for (size_t i = 0; *message && i < route->hop_count; i++) {
		const struct ip_hop *hop = &route->hops[i];
		const uint32_t start = nlmsg_hdr(*message)->nlmsg_len;
		struct rtnexthop *header = nlmsg_reserve(*message, sizeof(*header), NLMSG_ALIGNTO);

		put_hop(message, route->to.ip.family, hop);
		if (!header || !*message) {
			netlink_message_free(message);
			return;
		}
		*header = (struct rtnexthop){
			.rtnh_len = (uint16_t)(nlmsg_hdr(*message)->nlmsg_len - start),
			.rtnh_flags = hop->onlink ? RTNH_F_ONLINK : 0,
			.rtnh_hops = hop->extra_weight,
			.rtnh_ifindex = hop->ifindex,
		};
	}
	netlink_nest_end(message, nest);
}

/* Only the multipath form has room for a weight. */
static bool has_plain_hop(const struct ip_route *route)
{
	return route->hop_count == 1 && !route->hops[0].extra_weight;
}

static void put_metrics(struct nl_msg **message, const struct ip_route *route)
{
	const uint32_t none[IP_ROUTE_METRIC_COUNT] = { 0 };
	struct nlattr *nest;

	if (!route->congestion_control[0] && memcmp(route->metrics, none, sizeof(none)) == 0)
		return;
	nest = netlink_nest_start(message, RTA_METRICS);
	for (int i = 1; i < IP_ROUTE_METRIC_COUNT; i++)
		netlink_put_nonzero(message, i, route->metrics[i]);
	if (route->congestion_control[0])
		netlink_put_text(message, RTAX_CC_ALGO, route->congestion_control);
	netlink_nest_end(message, nest);
}

static void put_route(struct nl_msg **message, const struct ip_route *route)
{
	netlink_put_ip(message, RTA_DST, &route->to.ip);
	netlink_put_ip(message, RTA_SRC, &route->from.ip);
	netlink_put_ip(message, RTA_PREFSRC, &route->source);
	netlink_put_nonzero(message, RTA_TABLE, route->table);
	netlink_put_nonzero(message, RTA_PRIORITY, route->metric);
	if (route->preference)
		netlink_put(message, RTA_PREF, &route->preference, sizeof(route->preference));
	if (route->valid_until_sec != IP_FOREVER)
		netlink_put_u32(message, RTA_EXPIRES, ip_lifetime_until(route->valid_until_sec));
	put_metrics(message, route);
	if (has_plain_hop(route)) {
		netlink_put_nonzero(message, RTA_OIF, route->hops[0].ifindex);
		put_hop(message, route->to.ip.family, &route->hops[0]);
	} else if (route->hop_count > 0) {
		put_multipath(message, route);
	}
}

static int request_route(struct netlink *netlink, uint16_t type, uint16_t flags,
			 const struct ip_route *route, struct error *error)
{
	const struct rtmsg header = {
		.rtm_family = route->to.ip.family,
		.rtm_dst_len = route->to.length,
		.rtm_src_len = route->from.length,
		.rtm_tos = route->tos,
		.rtm_protocol = route->protocol,
		.rtm_scope = route->scope,
		.rtm_type = route->type,
		.rtm_flags = has_plain_hop(route) && route->hops[0].onlink ? RTNH_F_ONLINK : 0,
	};
	struct nl_msg *message = netlink_message(type, flags, &header, sizeof(header));

	if (!message)
		return error_no_memory(error);
	put_route(&message, route);
	if (!message)
		return error_set(error, -EMSGSIZE, "it has too many hops");
	return netlink_send(netlink, message, NULL, NULL, error);
}

int ip_route_add(struct netlink *netlink, const struct ip_route *route, uint16_t flags,
		 struct error *error)
{
	const int r = request_route(netlink, RTM_NEWROUTE, NLM_F_CREATE | flags, route, error);

	if (r < 0)
		return error_prefix(error, r, "cannot add the route %s", ip_route_text(route).text);
	return 0;
}

int ip_route_remove(struct netlink *netlink, const struct ip_route *route, struct error *error)
{
	const int r = request_route(netlink, RTM_DELROUTE, 0, route, error);

	if (r < 0 && r != -ESRCH)
		return error_prefix(error, r, "cannot remove the route %s",
				    ip_route_text(route).text);
	return 0;
}

bool ip_protocol_is_dynamic(uint8_t protocol)
{
	switch (protocol) {
	case RTPROT_REDIRECT:
	case RTPROT_RA:
	case RTPROT_ZEBRA:
	case RTPROT_BIRD:
	case RTPROT_BABEL:
	case RTPROT_BGP:
	case RTPROT_ISIS:
	case RTPROT_OSPF:
	case RTPROT_RIP:
	case RTPROT_EIGRP:
		return true;
	default:
		return false;
	}
}

bool ip_route_is_lasting(const struct ip_route *route)
{
	/* A route through a nexthop group outlives the loss of one link. */
	return !ip_protocol_is_dynamic(route->protocol) && !route->encapsulates &&
	       !(route->nexthop_id && route->hop_count > 1);
}

bool ip_route_looks_automatic(const struct ip_route *route)
{
	if (route->protocol != RTPROT_KERNEL)
		return route->type == RTN_MULTICAST && route->table == RT_TABLE_LOCAL;
	if (route->type != RTN_UNICAST)
		return true;
	if (route->to.length == 0 || ip_route_has_gateway(route))
		return false;
	if (route->to.ip.family == AF_INET6)
		return route->metric == IPV6_PREFIX_METRIC;
	return route->table == RT_TABLE_MAIN && route->metric == 0 &&
	       prefix_contains(&route->to, &route->source);
}
