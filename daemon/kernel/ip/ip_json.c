/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/ip/ip_json.h"

#include <limits.h>
#include <linux/rtnetlink.h>

#include "base/array.h"
#include "base/json.h"
#include "kernel/ip/ip_address.h"
#include "kernel/ip/ip_message.h"
#include "kernel/ip/ip_neighbour.h"
#include "kernel/ip/ip_route.h"

static const char *const metric_keys[IP_ROUTE_METRIC_COUNT] = {
	[RTAX_LOCK] = "lock",
	[RTAX_MTU] = "mtu",
	[RTAX_WINDOW] = "window",
	[RTAX_RTT] = "rtt",
	[RTAX_RTTVAR] = "rttvar",
	[RTAX_SSTHRESH] = "ssthresh",
	[RTAX_CWND] = "cwnd",
	[RTAX_ADVMSS] = "advmss",
	[RTAX_REORDERING] = "reordering",
	[RTAX_HOPLIMIT] = "hoplimit",
	[RTAX_INITCWND] = "initcwnd",
	[RTAX_FEATURES] = "features",
	[RTAX_RTO_MIN] = "rto_min",
	[RTAX_INITRWND] = "initrwnd",
	[RTAX_QUICKACK] = "quickack",
	[RTAX_FASTOPEN_NO_COOKIE] = "fastopen_no_cookie",
};

/* Remembers a bad value, so that a reader checks once, at the end. */
struct fields {
	const struct json *object;
	bool failed;
};

static void add_deadline(struct json *object, const char *key, uint64_t deadline_sec)
{
	if (deadline_sec != IP_FOREVER)
		json_add_u64(object, key, deadline_sec);
}

static void add_text(struct json *object, const char *key, const char *text)
{
	if (text[0])
		json_add_text(object, key, text);
}

static uint64_t get_number(struct fields *fields, const char *key, uint64_t max)
{
	const struct json *json = json_get(fields->object, key);
	uint64_t value = 0;

	if (json && json_to_u64(json, max, &value) < 0)
		fields->failed = true;
	return value;
}

static uint64_t get_deadline(struct fields *fields, const char *key)
{
	return json_get(fields->object, key) ? get_number(fields, key, UINT64_MAX) : IP_FOREVER;
}

static void get_text(struct fields *fields, const char *key, char *text, size_t size)
{
	const struct json *json = json_get(fields->object, key);

	if (json && json_to_chars(json, text, size) < 0)
		fields->failed = true;
}

static struct ip get_ip(struct fields *fields, const char *key)
{
	struct net_text value = { "" };
	struct ip ip = { 0 };

	get_text(fields, key, value.text, sizeof(value.text));
	if (value.text[0] && ip_parse(value.text, &ip) < 0)
		fields->failed = true;
	return ip;
}

static struct prefix get_prefix(struct fields *fields, const char *key)
{
	struct net_text value = { "" };
	struct prefix prefix = { 0 };

	get_text(fields, key, value.text, sizeof(value.text));
	if (value.text[0] && prefix_parse(value.text, &prefix) < 0)
		fields->failed = true;
	return prefix;
}

static bool is_none_or(const struct ip *ip, uint8_t family)
{
	return !ip->family || ip->family == family;
}

void ip_address_to_json(const struct ip_address *address, struct json *object)
{
	json_add_text(object, "address", prefix_text(&address->prefix).text);
	add_text(object, "peer", ip_text(&address->peer).text);
	add_text(object, "broadcast", ip_text(&address->broadcast).text);
	add_text(object, "label", address->label);
	json_add_nonzero(object, "scope", address->scope);
	json_add_nonzero(object, "protocol", address->protocol);
	json_add_nonzero(object, "flags", address->flags);
	json_add_nonzero(object, "metric", address->metric);
	add_deadline(object, "valid_until_sec", address->valid_until_sec);
	add_deadline(object, "preferred_until_sec", address->preferred_until_sec);
}

int ip_address_from_json(const struct json *object, struct ip_address *ret)
{
	struct fields fields = { .object = object };
	struct ip_address address = {
		.prefix = get_prefix(&fields, "address"),
		.peer = get_ip(&fields, "peer"),
		.broadcast = get_ip(&fields, "broadcast"),
		.scope = (uint8_t)get_number(&fields, "scope", UINT8_MAX),
		.protocol = (uint8_t)get_number(&fields, "protocol", UINT8_MAX),
		.flags = (uint32_t)get_number(&fields, "flags", UINT32_MAX),
		.metric = (uint32_t)get_number(&fields, "metric", UINT32_MAX),
		.valid_until_sec = get_deadline(&fields, "valid_until_sec"),
		.preferred_until_sec = get_deadline(&fields, "preferred_until_sec"),
	};
	const uint8_t family = address.prefix.ip.family;

	get_text(&fields, "label", address.label, sizeof(address.label));
	if (fields.failed || !family || !is_none_or(&address.peer, family) ||
	    !is_none_or(&address.broadcast, family))
		return -EINVAL;
	*ret = address;
	return 0;
}

static void hop_to_json(const struct ip_hop *hop, struct json *object)
{
	json_add_nonzero(object, "ifindex", (uint32_t)hop->ifindex);
	add_text(object, "gateway", ip_text(&hop->gateway).text);
	json_add_nonzero(object, "extra_weight", hop->extra_weight);
	json_add_nonzero(object, "realms", hop->realms);
	json_add_flag(object, "onlink", hop->onlink);
}

static int hop_from_json(const struct json *object, struct ip_hop *hop)
{
	struct fields fields = { .object = object };

	*hop = (struct ip_hop){
		.ifindex = (int)get_number(&fields, "ifindex", INT_MAX),
		.gateway = get_ip(&fields, "gateway"),
		.extra_weight = (uint8_t)get_number(&fields, "extra_weight", UINT8_MAX),
		.realms = (uint32_t)get_number(&fields, "realms", UINT32_MAX),
		.onlink = json_is_true(json_get(object, "onlink")),
	};
	return fields.failed || !json_is_object(object) ? -EINVAL : 0;
}

void ip_route_to_json(const struct ip_route *route, struct json *object)
{
	struct json *hops;

	json_add_text(object, "to", prefix_text(&route->to).text);
	if (route->from.ip.family)
		json_add_text(object, "from", prefix_text(&route->from).text);
	add_text(object, "source", ip_text(&route->source).text);
	json_add_nonzero(object, "table", route->table);
	json_add_nonzero(object, "metric", route->metric);
	json_add_nonzero(object, "type", route->type);
	json_add_nonzero(object, "protocol", route->protocol);
	json_add_nonzero(object, "scope", route->scope);
	json_add_nonzero(object, "tos", route->tos);
	json_add_nonzero(object, "preference", route->preference);
	add_deadline(object, "valid_until_sec", route->valid_until_sec);
	for (size_t i = 0; i < IP_ROUTE_METRIC_COUNT; i++)
		if (metric_keys[i])
			json_add_nonzero(object, metric_keys[i], route->metrics[i]);
	add_text(object, "congestion_control", route->congestion_control);
	hops = json_add_array(object, "hops");
	for (size_t i = 0; i < route->hop_count; i++)
		hop_to_json(&route->hops[i], json_add_object(hops, NULL));
}

int ip_route_from_json(const struct json *object, struct ip_route *ret)
{
	const struct json *hops = json_get(object, "hops");
	struct fields fields = { .object = object };
	CLEANUP(ip_route_clear) struct ip_route route = { 0 };

	route.to = get_prefix(&fields, "to");
	route.from = get_prefix(&fields, "from");
	route.source = get_ip(&fields, "source");
	route.table = (uint32_t)get_number(&fields, "table", UINT32_MAX);
	route.metric = (uint32_t)get_number(&fields, "metric", UINT32_MAX);
	route.type = (uint8_t)get_number(&fields, "type", UINT8_MAX);
	route.protocol = (uint8_t)get_number(&fields, "protocol", UINT8_MAX);
	route.scope = (uint8_t)get_number(&fields, "scope", UINT8_MAX);
	route.tos = (uint8_t)get_number(&fields, "tos", UINT8_MAX);
	route.preference = (uint8_t)get_number(&fields, "preference", UINT8_MAX);
	route.valid_until_sec = get_deadline(&fields, "valid_until_sec");
	for (size_t i = 0; i < IP_ROUTE_METRIC_COUNT; i++)
		if (metric_keys[i])
			route.metrics[i] =
				(uint32_t)get_number(&fields, metric_keys[i], UINT32_MAX);
	get_text(&fields, "congestion_control", route.congestion_control,
		 sizeof(route.congestion_control));
	if (fields.failed || !route.to.ip.family || json_length(hops) == 0 ||
	    !is_none_or(&route.from.ip, route.to.ip.family) ||
	    !is_none_or(&route.source, route.to.ip.family))
		return -EINVAL;

	for (size_t i = 0; i < json_length(hops); i++) {
		struct ip_hop *hop = ARRAY_ADD(route.hops, route.hop_count);
		const int r = hop ? hop_from_json(json_at(hops, i), hop) : -ENOMEM;

		if (r < 0)
			return r;
	}
	*ret = TAKE_STRUCT(route);
	return 0;
}

void ip_neighbour_to_json(const struct ip_neighbour *neighbour, struct json *object)
{
	json_add_text(object, "address", ip_text(&neighbour->ip).text);
	add_text(object, "mac", hwaddr_text(&neighbour->mac).text);
	json_add_nonzero(object, "flags", neighbour->flags);
	json_add_nonzero(object, "protocol", neighbour->protocol);
}

int ip_neighbour_from_json(const struct json *object, struct ip_neighbour *ret)
{
	struct fields fields = { .object = object };
	struct net_text mac = { "" };
	struct ip_neighbour neighbour = {
		.ip = get_ip(&fields, "address"),
		.flags = (uint8_t)get_number(&fields, "flags", UINT8_MAX),
		.protocol = (uint8_t)get_number(&fields, "protocol", UINT8_MAX),
	};

	get_text(&fields, "mac", mac.text, sizeof(mac.text));
	if (fields.failed || !neighbour.ip.family || hwaddr_parse(mac.text, &neighbour.mac) < 0)
		return -EINVAL;
	*ret = neighbour;
	return 0;
}
