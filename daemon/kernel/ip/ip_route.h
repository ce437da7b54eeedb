/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "base/net.h"

#define IPV6_PREFIX_METRIC 256U

struct error;
struct netlink;
struct nlmsghdr;

#define IP_ROUTE_METRIC_COUNT 18 /* up to RTAX_FASTOPEN_NO_COOKIE */
#define IP_ROUTE_CONGESTION_SIZE 16
/* What the kernel gives an IPv6 route that names no metric. */
#define IP_ROUTE_IPV6_METRIC 1024U

struct ip_hop {
	int ifindex;
	struct ip gateway; /* may be none, or IPv6 in an IPv4 route */
	bool onlink;
	uint8_t extra_weight; /* the weight less one */
	uint32_t realms;
};

/* A route as the kernel has it. */
struct ip_route {
	struct prefix to;
	struct prefix from; /* IPv6 only; a length of 0 is any */
	struct ip source; /* the preferred source, or none */
	uint32_t table;
	uint32_t metric;
	uint8_t type; /* RTN_* */
	uint8_t protocol; /* RTPROT_* */
	uint8_t scope;
	uint8_t tos;
	uint8_t preference; /* IPv6 only */
	uint64_t valid_until_sec; /* or IP_FOREVER */
	uint32_t metrics[IP_ROUTE_METRIC_COUNT]; /* by RTAX_*; 0: not set */
	char congestion_control[IP_ROUTE_CONGESTION_SIZE];
	struct ip_hop *hops;
	size_t hop_count;

	/* Read, but never written. */
	uint32_t nexthop_id;
	bool encapsulates;
};

struct ip_routes {
	struct ip_route *items;
	size_t count;
};

struct ip_route_text {
	char text[192];
};

/* -ENOMSG: not an IPv4 or IPv6 route, or a cached exception. -EBADMSG: malformed. */
int ip_route_parse(struct nlmsghdr *message, struct ip_route *ret);
void ip_route_clear(struct ip_route *route);
/* For messages, as in "10.0.0.0/8 via 192.0.2.1 table 7". */
struct ip_route_text ip_route_text(const struct ip_route *route);
bool ip_route_has_gateway(const struct ip_route *route);
/* Whether the route goes through that link and gateway, or any gateway for NULL. */
bool ip_route_has_hop(const struct ip_route *route, int ifindex, const struct ip *gateway);
/* Whether the owner of such a route or nexthop learns it again. An old one could be a black hole.
 */
bool ip_protocol_is_dynamic(uint8_t protocol);
/* Whether it is what the kernel makes for a link or an address, as far as the route alone tells. */
bool ip_route_looks_automatic(const struct ip_route *route);
/* False for routes that come and go with a routing protocol, or that cannot be made again. */
bool ip_route_is_lasting(const struct ip_route *route);

/* The routes of all tables that go through the link, or through any for an ifindex of 0. Only
 * those that `wanted` accepts are ever held, since a host may have millions. NULL accepts all. */
int ip_routes_read(struct netlink *netlink, int ifindex, bool (*wanted)(const struct ip_route *),
		   struct ip_routes *ret, struct error *error);
/* Holds none of them. A route may be visited twice. */
int ip_routes_visit(struct netlink *netlink, int ifindex,
		    int (*visit)(const struct ip_route *route, void *userdata), void *userdata,
		    struct error *error);
/* Adds a copy. */
int ip_routes_append(struct ip_routes *routes, const struct ip_route *route);
void ip_routes_clear(struct ip_routes *routes);

/* `flags` may have NLM_F_APPEND or NLM_F_EXCL. Without NLM_F_EXCL, -EEXIST means that this very
 * route is there. */
int ip_route_add(struct netlink *netlink, const struct ip_route *route, uint16_t flags,
		 struct error *error);
/* A route that is not there counts as removed. */
int ip_route_remove(struct netlink *netlink, const struct ip_route *route, struct error *error);
