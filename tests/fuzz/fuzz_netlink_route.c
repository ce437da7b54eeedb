/* SPDX-License-Identifier: Apache-2.0 */
#include <linux/netlink.h>
#include <stdint.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/json.h"
#include "kernel/ip/host_rules.h"
#include "kernel/ip/ip_address.h"
#include "kernel/ip/ip_json.h"
#include "kernel/ip/ip_neighbour.h"
#include "kernel/ip/ip_nexthop.h"
#include "kernel/ip/ip_route.h"
#include "kernel/ip/route_ties.h"

#include "fuzz.h"

static void try_address(struct nlmsghdr *message)
{
	CLEANUP(json_free) struct json *json = NULL;
	struct ip_address address;

	if (ip_address_parse(message, &address) < 0)
		return;
	ip_address_subnet(&address);
	json = json_new_object();
	ip_address_to_json(&address, json);
	ip_address_from_json(json, &address);
}

static void try_route(struct nlmsghdr *message)
{
	CLEANUP(ip_route_clear) struct ip_route route = { 0 };
	CLEANUP(ip_route_clear) struct ip_route stored = { 0 };
	CLEANUP(json_free) struct json *json = NULL;

	if (ip_route_parse(message, &route) < 0)
		return;
	ip_route_text(&route);
	json = json_new_object();
	ip_route_to_json(&route, json);
	ip_route_from_json(json, &stored);
}

/* The input is one message. Its length is put right, as netlink_call() has checked it. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(ip_nexthop_clear) struct ip_nexthop nexthop = { 0 };
	CLEANUP(route_ties_clear) struct route_ties ties = { 0 };
	CLEANUP(pointer_free) struct nlmsghdr *message = NULL;
	struct ip_neighbour neighbour;
	struct host_rule rule;

	if (size < sizeof(*message))
		return 0;
	message = malloc(size);
	if (!message)
		return 0;
	memcpy(message, data, size);
	message->nlmsg_len = (uint32_t)size;

	try_address(message);
	try_route(message);
	ip_neighbour_parse(message, &neighbour);
	if (host_rule_parse(message, &rule) == 0)
		host_rule_is_for(&rule, "eth1", &(struct ip_addresses){ 0 });
	ip_nexthop_parse(message, &nexthop);
	for (int i = 0; i < 2; i++)
		route_ties_follow(&ties, message);
	return 0;
}
